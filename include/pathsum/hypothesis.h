// What a decoder finds.
#pragma once

#include <string>
#include <vector>

#include "pathsum/spans.h"

namespace pathsum {

/// One reading of an utterance.
struct Hypothesis {
  /// The words, with one space between them.
  std::string text;
  /// Each word, and its frames.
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
