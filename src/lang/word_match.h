// Matching a language model's words to another vocabulary: a lexicon's, or a table of symbols.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/task.h"
#include "pathsum/symbols.h"

namespace pathsum::detail {

inline constexpr Label kUnmatched = -1;

/// `#0`, `#1` and so on.
bool is_disambiguation_symbol(std::string_view symbol);
/// `<eps>` or `<epsilon>`, in either case.
bool is_epsilon_symbol(std::string_view symbol);
/// Those, `<s>`, `</s>` and `<unk>`: what a word list holds that nobody says.
bool is_marker(std::string_view word);

/// Each word's id in `vocabulary`, or kUnmatched. No id is given twice. A word takes the symbol
/// that equals it; failing that, a free one that differs only in Unicode form; failing that, a
/// free one that differs in letter case too.
Buffer<Label> closest_ids(std::span<const std::string_view> words, const Symbols& vocabulary,
                          const Task& task);

/// As `closest_ids`, but words left over, markers aside, are reported as `report_lost_words` does.
/// `holder` names the vocabulary there, as in "the lexicon".
Buffer<Label> match_words(std::span<const std::string_view> words, const Symbols& vocabulary,
                          std::string_view holder, const Task& task);

/// Renames `<space>` to `separator`, if the vocabulary has only that name and the words do not.
void name_space(std::span<std::string_view> words, const Symbols& vocabulary,
                std::string_view separator);

/// Words that had to be dropped, of so many in all.
struct LostWords {
  std::int64_t total = 0;
  std::int64_t count = 0;
  std::vector<std::string> examples = {};
  const char* unit = "words";  ///< what is counted

  void add(std::string_view word);
};

/// One warning if any are lost, and an error if most are. `fate` ends "3 of the 90 words ...", and
/// `advice` ends the error.
void report_lost_words(const LostWords& lost, std::string_view fate, std::string_view advice,
                       const Task& task);

/// Quoted, with commas between, and ", ..." after them if they are fewer than `count`.
std::string listed(std::span<const std::string> examples, std::int64_t count);

}  // namespace pathsum::detail
