#include "lang/word_match.h"

#include <algorithm>
#include <unordered_map>

#include "core/text.h"
#include "lang/ngram_words.h"
#include "lang/unicode.h"

namespace pathsum::detail {
namespace {

constexpr std::size_t kMostExamples = 5;
constexpr const char* kMatching = "the matching of words";

/// Pairs each word that has no id yet with the first free symbol of the same key.
void match_by(std::string (*key_of)(std::string_view), std::span<const std::string_view> words,
              const Symbols& vocabulary, Buffer<Label>& ids, const Task& task) {
  std::unordered_map<std::string, std::vector<std::int64_t>> waiting;
  auto taken = task.buffer<Label>(kMatching);
  for (std::int64_t word = ids.size() - 1; word >= 0; --word) {
    if (ids[word] == kUnmatched) {
      waiting[key_of(words[word])].push_back(word);
    } else {
      taken.push_back(ids[word]);
    }
    task.advance(50);
  }
  if (waiting.empty()) return;
  std::ranges::sort(taken);
  const Label* next_taken = taken.begin();
  for (const auto& [id, symbol] : vocabulary.entries()) {
    task.advance(50);
    if (next_taken != taken.end() && *next_taken == id) {
      ++next_taken;
    } else if (const auto found = waiting.find(key_of(symbol)); found != waiting.end()) {
      ids[found->second.back()] = id;
      found->second.pop_back();
      if (found->second.empty()) waiting.erase(found);
    }
  }
}

std::string advice_on(const Symbols& vocabulary, std::string_view holder) {
  LostWords held;
  for (const auto& [id, symbol] : vocabulary.entries()) {
    if (!is_marker(symbol)) held.add(symbol);
  }
  return message("in ", holder, " there are ", held.count, " (", listed(held.examples, held.count),
                 "). Check that both are of one language and one kind of unit (words, pieces or "
                 "phones), or give a model of just those words");
}

}  // namespace

bool is_disambiguation_symbol(std::string_view symbol) {
  return symbol.size() > 1 && symbol[0] == '#' &&
         symbol.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

bool is_epsilon_symbol(std::string_view symbol) {
  if (!symbol.starts_with('<')) return false;
  const std::string name = case_folded(symbol);
  return name == "<eps>" || name == "<epsilon>";
}

bool is_marker(std::string_view word) {
  if (!word.starts_with('<')) return is_disambiguation_symbol(word);
  const std::string name = case_folded(word);
  return name == "<s>" || name == "</s>" || name == "<unk>" || is_epsilon_symbol(word);
}

Buffer<Label> closest_ids(std::span<const std::string_view> words, const Symbols& vocabulary,
                          const Task& task) {
  auto ids = task.buffer<Label>(kMatching, std::ssize(words));
  for (std::int64_t word = 0; word < ids.size(); ++word) {
    ids[word] = vocabulary.id(words[word]).value_or(kUnmatched);
    task.advance(50);
  }
  match_by(decomposed, words, vocabulary, ids, task);
  match_by(case_folded, words, vocabulary, ids, task);
  return ids;
}

Buffer<Label> match_words(std::span<const std::string_view> words, const Symbols& vocabulary,
                          std::string_view holder, const Task& task) {
  Buffer<Label> ids = closest_ids(words, vocabulary, task);
  LostWords lost;
  for (std::int64_t word = 0; word < ids.size(); ++word) {
    if (is_marker(words[word])) continue;
    ++lost.total;
    if (ids[word] == kUnmatched) lost.add(words[word]);
  }
  if (lost.count > 0) {
    report_lost_words(lost, message("of the language model are not in ", holder),
                      advice_on(vocabulary, holder), task);
  }
  return ids;
}

void name_space(std::span<std::string_view> words, const Symbols& vocabulary,
                std::string_view separator) {
  if (!vocabulary.id(kSpaceWord) && vocabulary.id(separator) &&
      std::ranges::find(words, separator) == words.end()) {
    std::ranges::replace(words, kSpaceWord, separator);
  }
}

void LostWords::add(std::string_view word) {
  ++count;
  if (examples.size() < kMostExamples && std::ranges::find(examples, word) == examples.end()) {
    examples.emplace_back(word);
  }
}

void report_lost_words(const LostWords& lost, std::string_view fate, std::string_view advice,
                       const Task& task) {
  if (lost.count == 0) return;
  const std::string summary =
      message(lost.count, " of the ", lost.total, " ", lost.unit, " ", fate);
  const std::string examples = listed(lost.examples, lost.count);
  if (2 * lost.count > lost.total) {
    task.fail(summary, ", even with letter case ignored (", examples, "); ", advice);
  }
  task.call().warn(message(summary, ", and were dropped: ", examples));
}

std::string listed(std::span<const std::string> examples, std::int64_t count) {
  std::string text;
  for (const std::string& example : examples)
    text += (text.empty() ? "" : ", ") + in_quotes(example);
  return count > std::ssize(examples) ? text + ", ..." : text;
}

}  // namespace pathsum::detail
