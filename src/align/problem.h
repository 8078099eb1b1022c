// What the back ends of alignment are given and give back, and what a frame scores for a label.
#pragma once

#include <cmath>
#include <cstdint>

#include "align/chain.h"
#include "core/element.h"
#include "core/softmax.h"

namespace pathsum::detail::alignment {

struct Problem {
  Scores scores;
  Label blank;
  bool from_logits;
  const double* priors = nullptr;  ///< [classes], or null

  // These are for text.
  bool finds_best_tokens = false;
  Label separator = kNothing;
  double wildcard_score = 0;

  /// Whether every column counts, and not only those of the chain.
  PATHSUM_INLINE bool reads_whole_frames() const { return from_logits || finds_best_tokens; }
  PATHSUM_INLINE double prior(Label column) const { return priors == nullptr ? 0 : priors[column]; }
  PATHSUM_INLINE bool is_token(Label column) const {
    return column != blank && column != separator;
  }
};

/// What is found out about each frame before the search.
struct FrameSummary {
  /// What log-softmax takes off, or 0. It cannot change which path is best, so the search leaves it
  /// out. NaN if a score that counts is NaN or +inf.
  double normaliser;
  Label best_token;  ///< the first of the best, after priors; the blank if there is no token
};

template <class Real>
PATHSUM_INLINE double normaliser_of(const Softmax<Real>& softmax) {
  return softmax.top + log(static_cast<double>(softmax.sum));
}

/// One frame of the best path.
struct Step {
  Node node;
  Label column;
  float log_probability;
  /// How far that lies below the best token's, if best tokens were found and the column is blank.
  float shortfall;
  std::int32_t is_in_blank;  ///< in the blank before the node's label
};

/// One utterance's scores.
struct Frames {
  const Problem* problem;
  std::int64_t utterance;
  const FrameSummary* summaries;

  struct Choice {
    Label column;
    double score;
  };

  PATHSUM_INLINE double given(std::int64_t frame, Label column) const {
    const Scores& scores = problem->scores;
    return load_real(
        scores.data, scores.dtype,
        utterance * scores.strides[0] + frame * scores.strides[1] + column * scores.strides[2]);
  }

  PATHSUM_INLINE Choice read(std::int64_t frame, Label label) const {
    if (label >= 0) return {label, given(frame, label) - problem->prior(label)};
    if (label == kNothing) return {problem->blank, -kInfinity<double>};
    const auto guess = [&](Label column, double extra) -> Choice {
      return {column, given(frame, column) - problem->prior(column) + extra};
    };
    Choice best = guess(summaries[frame].best_token, problem->wildcard_score);
    if (label == kAnyToken) return best;
    if (problem->separator >= 0) {
      const Choice separator = guess(problem->separator, problem->wildcard_score);
      if (separator.score >= best.score) best = separator;
    }
    const Choice blank = guess(problem->blank, 0);
    return blank.score >= best.score ? blank : best;
  }

  PATHSUM_INLINE Step step(std::int64_t frame, Node node, bool is_in_blank, Label label) const {
    const Label column = is_in_blank  ? problem->blank
                         : label >= 0 ? label
                                      : read(frame, label).column;
    const double score = given(frame, column);
    const FrameSummary& summary = summaries[frame];
    const bool could_fall_short = problem->finds_best_tokens && column == problem->blank;
    const double shortfall = could_fall_short ? given(frame, summary.best_token) - score : 0;
    return {node, column, static_cast<float>(score - summary.normaliser),
            static_cast<float>(max_of(shortfall, 0.0)), is_in_blank ? 1 : 0};
  }
};

}  // namespace pathsum::detail::alignment
