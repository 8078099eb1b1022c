// Gathering pronunciations into a lexicon.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/task.h"
#include "lang/ngram_words.h"
#include "pathsum/lexicon.h"

namespace pathsum::detail {

/// `word` must not be empty.
inline WordId find_or_add(GrowingWords& words, std::string_view word) {
  const WordId id = words.table().find(word);
  return id == kNoWord ? words.add(word) : id;
}

class LexiconBuilder {
 public:
  LexiconBuilder(Tokens tokens, const Task& task);

  /// The word is UTF-8 and not empty, the tokens are one or more ids other than the blank's, and
  /// the probability is from 0 to 1.
  void add(std::string_view word, std::span<const Label> tokens, double probability);
  Lexicon finish() &&;

 private:
  struct Row {
    Label word;
    std::int64_t first_token;
    std::int64_t end_token;
    double probability;
  };

  Tokens tokens_;
  const Task& task_;
  GrowingWords words_;
  Buffer<Row> rows_;
  Buffer<Label> spellings_;
};

/// `Lexicon::spell`. `source` follows "words" in messages, as in "of the language model ".
Lexicon spelled_lexicon(std::span<const std::string_view> words, const Tokens& tokens,
                        std::string_view source, const Task& task);

}  // namespace pathsum::detail
