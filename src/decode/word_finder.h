// Finding a word of a text in a list that may have it in another case or form, or without its
// marks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace pathsum::detail::decode {

/// Without the punctuation at its ends.
std::string bare_word(std::string_view word);

class WordFinder {
 public:
  /// The text must outlive this.
  void add(std::string_view word, std::int32_t id);
  std::optional<std::int32_t> find(std::string_view word, bool keeps_case = false) const;
  /// Whether two of the words differ only in letter case.
  bool tells_cases_apart() const { return tells_cases_apart_; }

 private:
  struct Folded {
    std::string_view word;
    std::int32_t id;
  };

  std::unordered_multimap<std::string, Folded> words_;
  bool tells_cases_apart_ = false;
};

}  // namespace pathsum::detail::decode
