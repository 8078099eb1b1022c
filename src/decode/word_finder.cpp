#include "decode/word_finder.h"

#include "decode/alphabet.h"
#include "lang/unicode.h"

namespace pathsum::detail::decode {

std::string bare_word(std::string_view word) {
  const std::u32string characters = characters_of(word);
  std::u32string_view bare = characters;
  while (!bare.empty() && is_punctuation(bare.front())) bare.remove_prefix(1);
  while (!bare.empty() && is_punctuation(bare.back())) bare.remove_suffix(1);
  return utf8_of(bare);
}

void WordFinder::add(std::string_view word, std::int32_t id) {
  std::string folded = case_folded(word);
  const auto known = words_.find(folded);
  tells_cases_apart_ |= known != words_.end() && decomposed(known->second.word) != decomposed(word);
  words_.emplace(std::move(folded), Folded{word, id});
}

std::optional<std::int32_t> WordFinder::find(std::string_view word, bool keeps_case) const {
  for (const std::string& form : {std::string(word), bare_word(word)}) {
    std::optional<std::int32_t> lowest;
    for (auto [each, end] = words_.equal_range(case_folded(form)); each != end; ++each) {
      const Folded& found = each->second;
      if (found.word == form) return found.id;
      if (keeps_case && decomposed(found.word) != decomposed(form)) continue;
      lowest = std::min(lowest.value_or(found.id), found.id);
    }
    if (lowest) return lowest;
  }
  return std::nullopt;
}

}  // namespace pathsum::detail::decode
