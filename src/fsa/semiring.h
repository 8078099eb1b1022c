// Combining the scores of alternative paths, in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/lanes.h"
#include "pathsum/fsa.h"

namespace pathsum::detail {

inline constexpr double kNoPath = -std::numeric_limits<double>::infinity();

inline double plus(Semiring semiring, double a, double b) {
  const double high = std::max(a, b);
  const double low = std::min(a, b);
  if (semiring == Semiring::tropical || low == kNoPath) return high;
  return high + std::log1p(std::exp(low - high));
}

/// An arc's score, plus its destination's backward distance, minus its source's. It is added up in
/// the order in which the distance was, so that the best arc cancels exactly.
PATHSUM_INLINE double pushed_score(double score, double from_destination, double from_source) {
  return min_of((score + from_destination) - from_source, 0.0);
}

/// Whether `prune` keeps an arc, given the pushed score of the best path through it.
PATHSUM_INLINE bool is_within(double beam, double best_through) {
  return best_through >= -beam && best_through != kNoPath;
}

/// Added to such a score, a cycle's gain could be lost to rounding.
PATHSUM_INLINE bool is_huge_score(double score) {
  return score > 1e6 || (score < -1e6 && score != kNoPath);
}

}  // namespace pathsum::detail
