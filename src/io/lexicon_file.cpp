// Lexicons as text. A line has a word, perhaps numbered as in `word(2)`; then perhaps its
// probability, with up to three numbers about silence, which are not used; then its tokens; then
// perhaps a comment.
#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "core/text.h"
#include "io/files.h"
#include "io/foreign_files.h"
#include "lang/lexicon_builder.h"
#include "lang/unicode.h"
#include "lang/word_match.h"

namespace pathsum {
namespace detail {
namespace {

using Fields = std::span<const std::string_view>;
constexpr const char* kLines = "the lexicon's lines";

std::string_view without_variant(std::string_view word) {
  if (!word.ends_with(')')) return word;
  const std::size_t open = word.find_last_not_of("0123456789", word.size() - 2);
  const bool is_numbered = open > 0 && open < word.size() - 2 && word[open] == '(';
  return is_numbered ? word.substr(0, open) : word;
}

/// ARPAbet's vowels have two letters and then, for stress, 0, 1 or 2.
std::string_view without_stress(std::string_view phone) {
  const bool is_stressed = phone.size() == 3 && phone[2] >= '0' && phone[2] <= '2' &&
                           std::string_view("AEIOUaeiou").find(phone[0]) != std::string_view::npos;
  return is_stressed ? phone.substr(0, 2) : phone;
}

/// The file is read whole before any name is given a token, since a name may take a token in
/// another case only if no name equals that token.
class LexiconFile {
 public:
  LexiconFile(InputFile& file, const Tokens& tokens)
      : file_(file),
        task_(file.task()),
        lines_(file),
        tokens_(tokens),
        words_(task_),
        names_(task_),
        rows_(task_.budget(), kLines),
        spellings_(task_.budget(), kLines) {
    for (const auto& [id, symbol] : tokens.symbols().entries()) folded_.insert(case_folded(symbol));
  }

  Lexicon read() {
    std::vector<std::string_view> fields;
    while (auto line = lines_.next()) {
      // Files that were joined keep their marks.
      if (line->starts_with(kByteOrderMark)) line->remove_prefix(kByteOrderMark.size());
      if (looks_blank(*line)) continue;
      split_fields(*line, fields);
      if (!is_comment(fields)) add_row(fields);
    }
    if (rows_.empty()) file_.fail("there are no words");
    refuse_csv();
    report_phrases();
    return resolve(token_ids());
  }

 private:
  struct Row {
    std::int64_t line;
    std::int64_t end;  ///< in `spellings_`
    double probability;
    WordId word;
  };

  bool is_token(std::string_view field) const { return tokens_.symbols().id(field).has_value(); }

  std::optional<double> as_number(std::string_view field) const {
    std::optional<double> number = parse_real(field);
    if (!number && field.size() > 2 && field[1] == ',') {  // a spreadsheet's decimal comma
      std::string pointed(field);
      pointed[1] = '.';
      number = parse_real(pointed);
    }
    return number && std::isfinite(*number) && !is_token(field) ? number : std::nullopt;
  }

  /// Words may start with `#` too, but then a pronunciation follows.
  bool is_comment(Fields fields) const {
    if (fields[0].starts_with(";;")) return true;
    if (!fields[0].starts_with('#')) return false;
    const Fields spoken = before_comment(fields.subspan(1));
    const Fields names = spoken.subspan(count_numbers(spoken));
    return names.empty() || !std::ranges::all_of(names, [&](std::string_view name) {
             return name == "|" || folded_.contains(case_folded(name)) ||
                    folded_.contains(case_folded(without_stress(name)));
           });
  }

  /// This also drops Kaldi's disambiguation symbols.
  Fields before_comment(Fields fields) const {
    return {fields.begin(), std::ranges::find_if(fields, [&](std::string_view field) {
              return field.starts_with('#') && !is_token(field);
            })};
  }

  /// How many fields at the front are the probability and the numbers about silence.
  std::size_t count_numbers(Fields fields) const {
    constexpr std::size_t kMostNumbers = 4;
    std::size_t count = 0;
    while (count < std::min(kMostNumbers, fields.size()) && as_number(fields[count])) ++count;
    // A whole number that fits no layout is a phone that the tokens lack.
    const auto is_whole = [&](std::size_t at) { return parse_integer(fields[at]).has_value(); };
    if (count > 0 && is_whole(0) && *as_number(fields[0]) > 1) return 0;
    while (count > 1 && count < kMostNumbers && is_whole(count - 1)) --count;
    return count;
  }

  void add_row(Fields fields) {
    const Fields spoken = before_comment(fields.subspan(1));
    const std::size_t numbers = count_numbers(spoken);
    const double probability = numbers == 0 ? 1 : *as_number(spoken[0]);
    if (probability < 0 || probability > 1) {
      lines_.fail(in_quotes(spoken[0]), " is neither a token nor a probability from 0 to 1");
    }
    if (numbers == spoken.size()) {
      lines_.fail("the word ", in_quotes(fields[0]),
                  " has no tokens after it; only spaces and tabs ",
                  "separate fields, and a list of bare words is for Lexicon.spell");
    }
    if (is_epsilon_symbol(fields[0])) return;  // stands for the silence between words
    note_first_tab(fields[0], spoken.subspan(numbers));
    for (const std::string_view name : spoken.subspan(numbers)) {
      spellings_.push_back(find_or_add(names_, name));
    }
    rows_.push_back({lines_.line_number(), spellings_.size(), probability,
                     find_or_add(words_, without_variant(fields[0]))});
  }

  void note_first_tab(std::string_view word, Fields names) {
    const std::string_view start(word.begin(), names.back().begin());
    const std::size_t tab = start.find('\t');
    if (tab == std::string_view::npos) return;
    if (&start[tab] < names.front().data()) {
      ++tabbed_words_;
    } else if (phrases_++ == 0) {
      first_phrase_ = message(in_quotes(start.substr(0, tab)), " on line ", lines_.line_number());
    }
  }

  /// Where tabs end the words, `vitamin D` before one is meant as a word, but reads as `vitamin`.
  void report_phrases() const {
    if (phrases_ == 0 || tabbed_words_ < phrases_) return;
    task_.call().warn(message(file_.name(), ": a tab follows the word, but ", phrases_,
                              phrases_ == 1 ? " line has" : " lines have",
                              " more before it, such as ", first_phrase_,
                              "; a word ends at a space, so join a phrase's words with '_'"));
  }

  /// In `word,T O K`, the first token would pass for a part of the word.
  void refuse_csv() const {
    const auto ends_in_token = [&](const Row& row) {
      const std::string_view word = words_.table()[row.word];
      const std::size_t mark = word.find_last_of(",;");
      return mark != std::string_view::npos && mark > 0 && is_token(word.substr(mark + 1));
    };
    if (2 * std::ranges::count_if(rows_, ends_in_token) <= rows_.size()) return;
    const Row& row = *std::ranges::find_if(rows_, ends_in_token);
    task_.fail(file_.name(), ", line ", row.line, ": ", in_quotes(words_.table()[row.word]),
               " looks like CSV, as most lines do; separate the fields with spaces or tabs");
  }

  /// For each name in the pronunciations, its token or kUnmatched.
  Buffer<Label> token_ids() const {
    auto names = task_.buffer<std::string_view>(kLines);
    for (WordId name = 0; name < names_.size(); ++name) names.push_back(names_.table()[name]);
    Buffer<Label> ids = closest_ids(names, tokens_.symbols(), task_);
    std::string_view unstressed;
    for (std::int64_t at = 0; at < ids.size(); ++at) {
      if (ids[at] != kUnmatched) continue;
      const std::string_view bare = without_stress(names[at]);
      if (names[at] == "|" || names[at] == "<space>") {
        ids[at] = tokens_.separator().value_or(kUnmatched);
      } else if (bare != names[at] && folded_.contains(case_folded(bare))) {
        ids[at] = closest_ids({&bare, 1}, tokens_.symbols(), task_)[0];
        unstressed = names[at];
      }
    }
    if (!unstressed.empty()) {
      task_.call().warn(message(file_.name(), ": the tokens have no ", in_quotes(unstressed),
                                ", so such vowels were read without their stress"));
    }
    return ids;
  }

  Lexicon resolve(const Buffer<Label>& token_ids) const {
    LexiconBuilder builder(tokens_, task_);
    LostWords lost{.total = rows_.size(), .unit = "pronunciations"};
    std::string first_fault;
    std::vector<Label> ids;
    std::int64_t start = 0;
    for (const Row& row : rows_) {
      const std::span<const WordId> names(spellings_.data() + start, spellings_.data() + row.end);
      const std::string_view word = words_.table()[row.word];
      start = row.end;
      ids.clear();
      for (const WordId name : names) ids.push_back(token_ids[name]);
      const auto name_at = [&](auto id) {
        return in_quotes(names_.table()[names[id - ids.begin()]]);
      };
      if (const auto blank = std::ranges::find(ids, tokens_.blank()); blank != ids.end()) {
        task_.fail(file_.name(), ", line ", row.line, ": ", name_at(blank), " is the blank, which ",
                   "no word can hold; check the blank of the tokens");
      }
      if (const auto unknown = std::ranges::find(ids, kUnmatched); unknown != ids.end()) {
        if (lost.count == 0) first_fault = message(name_at(unknown), " on line ", row.line);
        lost.add(word);
      } else {
        builder.add(word, ids, row.probability);
      }
    }
    report_lost_words(lost,
                      message("in ", file_.name(), " have unknown tokens, such as ", first_fault),
                      "check that the lexicon was made for these tokens", task_);
    return std::move(builder).finish();
  }

  InputFile& file_;
  const Task& task_;
  LineReader lines_;
  const Tokens& tokens_;
  std::unordered_set<std::string> folded_;
  GrowingWords words_;
  GrowingWords names_;
  Buffer<Row> rows_;
  Buffer<WordId> spellings_;
  std::int64_t tabbed_words_ = 0;
  std::int64_t phrases_ = 0;
  std::string first_phrase_;
};

}  // namespace
}  // namespace detail

Lexicon Lexicon::read(const std::filesystem::path& path, const Tokens& tokens,
                      const Context& context) {
  using namespace detail;
  return run_task(Call("Lexicon.read", context), 0, [&](const Task& task) {
    InputFile file(path, task);
    refuse_other_readers_files(file, "a lexicon");
    return LexiconFile(file, tokens).read();
  });
}

}  // namespace pathsum
