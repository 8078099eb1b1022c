#include "align/reader.h"

#include <algorithm>
#include <cmath>

#include "lang/token_names.h"
#include "lang/token_table.h"
#include "lang/unicode.h"

namespace pathsum::detail::alignment {
namespace {

constexpr char32_t kUnspellable = 0xffff;

template <class Predicate>
std::u32string_view trimmed(std::u32string_view text, Predicate is_dropped) {
  while (!text.empty() && is_dropped(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_dropped(text.back())) text.remove_suffix(1);
  return text;
}

/// Soft hyphens and joiners lie within a word, as apostrophes do.
bool parts_words(char32_t character) {
  const bool is_joiner = character == 0xad || character == 0x200c || character == 0x200d;
  return is_silent(character) && !is_apostrophe(character) && !is_joiner;
}

template <class Predicate>
std::vector<std::u32string_view> split(std::u32string_view text, Predicate is_break) {
  std::vector<std::u32string_view> parts;
  while (true) {
    const auto size = static_cast<std::size_t>(std::ranges::find_if(text, is_break) - text.begin());
    parts.push_back(text.substr(0, size));
    if (size == text.size()) return parts;
    text.remove_prefix(size + 1);
  }
}

/// Whether most of a sample of its words are pronounced as their own letters or pieces.
bool is_orthographic(const Lexicon& lexicon) {
  constexpr std::size_t kSamples = 101;
  const auto all = lexicon.pronunciations();
  std::size_t spelled = 0;
  for (std::size_t sample = 0; sample < kSamples && !all.empty(); ++sample) {
    const Lexicon::Pronunciation& each = all[sample * all.size() / kSamples];
    const std::string word = case_folded(lexicon.words().symbol(each.word).value());
    spelled += case_folded(lexicon.tokens().text(each.tokens)) == word ? 1 : 0;
  }
  return all.empty() || 2 * spelled > kSamples;
}

void add_distinct(std::vector<ChainBuilder::Spelling>& spellings, ChainBuilder::Spelling added) {
  const auto same = std::ranges::find(spellings, added.labels, &ChainBuilder::Spelling::labels);
  if (same == spellings.end()) {
    spellings.push_back(std::move(added));
  } else {
    same->score = std::max(same->score, added.score);
  }
}

}  // namespace

Reader::Reader(Tokens tokens, AlignerOptions options, const Task& task)
    : tokens_(std::move(tokens)), options_(std::move(options)) {
  if (!(options_.wildcard_score <= 0 && options_.wildcard_score >= -1e9))
    task.fail("wildcard_score is ", options_.wildcard_score, ", but must be from -1e9 to 0");
  gap_ = tokens_.separator().value_or(tokens_.symbols().id(kWordStart).value_or(kNothing));
  if (!options_.lexicon) return;
  const Lexicon& lexicon = *options_.lexicon;
  if (!(lexicon.tokens() == tokens_))
    task.fail("the lexicon was made with other tokens; make it with these");
  can_spell_ = is_orthographic(lexicon);
  for (const auto& [id, word] : lexicon.words().entries()) {
    words_by_folded_form_.emplace(case_folded(word), id);
    task.advance(300);
  }
}

Reader::Spellings Reader::look_up(std::u32string_view word) const {
  if (!options_.lexicon) return {};
  const Lexicon& lexicon = *options_.lexicon;
  std::u32string straight(word);
  std::ranges::replace_if(straight, is_apostrophe, U'\'');
  std::vector<Label> ids;
  for (const std::u32string_view form : {word, std::u32string_view(straight)}) {
    if (!ids.empty()) break;
    const std::string text = utf8_of(form);
    if (const auto id = lexicon.words().id(text)) {
      ids.push_back(*id);
      continue;
    }
    const auto [first, last] = words_by_folded_form_.equal_range(case_folded(text));
    for (auto entry = first; entry != last; ++entry) ids.push_back(entry->second);
  }
  std::ranges::sort(ids);
  Spellings spellings;
  for (const Label id : ids) {
    for (const Lexicon::Pronunciation& each : lexicon.pronunciations(id)) {
      if (each.tokens.empty() || each.probability <= 0) continue;
      add_distinct(spellings, {{each.tokens.begin(), each.tokens.end()},
                               static_cast<float>(std::log(each.probability))});
    }
  }
  return spellings;
}

Reader::Spellings Reader::spell(std::u32string_view text, bool is_start) const {
  std::vector<Label> ids;
  const Speller& speller = TokenTable::of(tokens_).speller;
  if (!can_spell_ || text.empty() || !speller.spell(utf8_of(text), ids, is_start)) return {};
  return {{std::move(ids)}};
}

std::u32string Reader::within_tokens(std::u32string_view text) const {
  const auto has = [&](std::u32string_view characters) {
    return !spell(characters, false).empty();
  };
  std::u32string result;
  for (const char32_t& character : text) {
    std::u32string bare = decomposed(std::u32string_view(&character, 1));
    std::erase_if(bare, is_combining);
    if (has({&character, 1})) {
      result += character;
    } else if (is_apostrophe(character) && has(U"'")) {
      result += U'\'';
    } else if (!is_silent(character) && !bare.empty()) {
      result += has(bare) ? bare : std::u32string(1, kUnspellable);
    }
  }
  return result;
}

std::vector<Reader::Spellings> Reader::steps_of(std::u32string_view part) const {
  const std::u32string nearest = within_tokens(part);
  for (Spellings found : {look_up(part), spell(part), look_up(nearest), spell(nearest)}) {
    if (!found.empty()) return {std::move(found)};
  }
  // A few letters among digits, as in "1st" or "B2B", are not said as they are written.
  const auto unspellable = static_cast<std::size_t>(std::ranges::count(nearest, kUnspellable));
  if (unspellable == 0 || 3 * unspellable >= nearest.size()) return {{}};
  std::vector<Spellings> steps;
  for (const auto run : split(nearest, [](char32_t each) { return each == kUnspellable; })) {
    if (!run.empty()) steps.push_back(spell(run, steps.empty()));
    steps.emplace_back();
  }
  steps.pop_back();
  return steps;
}

bool Reader::add_parts(ChainBuilder& chain, std::u32string_view word) const {
  bool is_all_wildcard = true;
  bool follows_wildcard = false;
  const Node first = chain.size();
  for (const auto written : split(word, parts_words)) {
    const std::u32string_view part = trimmed(written, is_silent);
    if (part.empty()) continue;
    bool may_break = chain.size() > first && tokens_.separator().has_value();
    for (const Spellings& step : steps_of(part)) {
      const bool is_wildcard = step.empty();
      if (std::exchange(follows_wildcard, is_wildcard) && is_wildcard) continue;
      if (std::exchange(may_break, false)) chain.add_optional(*tokens_.separator());
      is_all_wildcard &= is_wildcard;
      chain.add(is_wildcard ? Spellings{{{kAnyToken}}} : step);
      if (is_wildcard) chain.add_optional(kAnything);
    }
  }
  return is_all_wildcard;
}

bool Reader::add_chunk(ChainBuilder& chain, std::string_view text) const {
  const std::u32string word = composed(characters_of(text));
  const std::u32string_view bare = trimmed(word, is_silent);
  Spellings spellings;
  for (const auto form : {std::u32string_view(word), trimmed(word, parts_words), bare}) {
    if (spellings.empty()) spellings = look_up(form);
  }
  if (spellings.empty()) {
    spellings = spell(bare);
    if (spellings.empty()) return add_parts(chain, bare);
    // A model that has punctuation may or may not write this word's.
    if (bare.size() < word.size()) {
      for (auto& whole : spell(within_tokens(word))) add_distinct(spellings, std::move(whole));
    }
  }
  chain.add(spellings);
  return false;
}

bool Reader::add_word(ChainBuilder& chain, const WrittenWord& word) const {
  // Each optional step lengthens the list of ways into the next.
  constexpr std::ptrdiff_t kMostMarks = 4;
  const auto said = std::ranges::find(word.chunks, false, &Chunk::is_silent);
  bool is_wildcard = false;
  for (auto chunk = word.chunks.begin(); chunk != word.chunks.end(); ++chunk) {
    if (chunk == said) is_wildcard = add_chunk(chain, chunk->text);
    if (chunk == said || std::abs(chunk - said) > kMostMarks) continue;
    Spellings marks = spell(within_tokens(characters_of(chunk->text)));
    if (marks.empty()) continue;
    std::vector<Label>& labels = marks[0].labels;
    if (tokens_.separator())
      labels.insert(chunk < said ? labels.end() : labels.begin(), *tokens_.separator());
    marks.emplace(marks.begin());
    chain.add(marks);
  }
  return is_wildcard;
}

void Reader::add_line_break(ChainBuilder& chain, bool may_be_unmatched) const {
  if (tokens_.separator()) chain.add_optional(*tokens_.separator());
  if (may_be_unmatched) chain.add_optional(kAnything);
}

Reading Reader::read(std::span<const WrittenLine> lines, const Task& task) const {
  ChainBuilder chain;
  std::vector<WordNodes> words;
  for (const WrittenLine& line : lines) {
    add_line_break(chain, words.empty() ? options_.unmatched != Unmatched::none
                                        : options_.unmatched == Unmatched::lines);
    for (const WrittenWord& word : line.words) {
      if (tokens_.separator() && &word != line.words.data())
        chain.add(Spellings{{{*tokens_.separator()}}});
      const Node first = chain.size();
      const bool is_wildcard = add_word(chain, word);
      words.push_back({first, chain.size(), is_wildcard});
      task.advance(300 * std::ssize(word.text));
    }
  }
  add_line_break(chain, options_.unmatched != Unmatched::none);
  return {std::move(chain).finish(tokens_.blank()), std::move(words)};
}

}  // namespace pathsum::detail::alignment
