// What a decoder finds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pathsum/symbols.h"

namespace pathsum {

/// Frames count from 0, and `end` is exclusive. The confidence is exp of the mean log-probability
/// of the span's frames that are not blank.
struct WordSpan {
  std::string word;
  std::int64_t start = 0;
  std::int64_t end = 0;
  double confidence = 0;

  bool operator==(const WordSpan&) const = default;
};

struct TokenSpan {
  Label token = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  double confidence = 0;

  bool operator==(const TokenSpan&) const = default;
};

struct Hypothesis {
  /// The words, with one space between them.
  std::string text;
  std::vector<WordSpan> words;
  /// Those of its best alignment, without blanks.
  std::vector<TokenSpan> tokens;

  /// acoustic_score + lm_weight * lm_score + word_score * words, plus the terms for unknown words,
  /// hotwords and a lexicon's probabilities.
  double score = 0;
  /// Its best alignment's or, in the log semiring, the sum over them all.
  double acoustic_score = 0;
  /// The model's score of its words or tokens, or its path's score in the graph.
  double lm_score = 0;
  /// The decoder's, or that of the last rescoring.
  double lm_weight = 0;

  /// False if no path that the beam kept could end here.
  bool complete = true;
  /// Whether the memory limit narrowed the search.
  bool beam_tightened = false;

  bool operator==(const Hypothesis&) const = default;
};

}  // namespace pathsum
