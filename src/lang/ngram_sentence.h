// Between a sentence's two forms, a list of words and a text. pathsum/ngram.h gives the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pathsum::detail {

/// Where a list of words came from, for messages.
struct SentencePlace {
  const char* operation;
  std::optional<std::int64_t> sentence = {};

  /// As in "NgramLm.estimate: sentence 3, word 5".
  std::string of_word(std::int64_t position) const;
};

/// Appends the word and a space. Throws if a text cannot hold it as one word.
void append_word(std::string& text, std::string_view word, const SentencePlace& place,
                 std::int64_t position);
void append_words(std::string& text, std::span<const std::string> words,
                  const SentencePlace& place);

class SentenceSplitter {
 public:
  /// Without the markers at the ends. Valid as long as `text` is, until the next call.
  std::span<const std::string_view> words_of(std::string_view text);

 private:
  std::string one_line_;
  std::vector<std::string_view> words_;
};

}  // namespace pathsum::detail
