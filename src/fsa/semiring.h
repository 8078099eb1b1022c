// Combining the scores of alternative paths, in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "pathsum/fsa.h"

namespace pathsum::detail {

inline constexpr double kNoPath = -std::numeric_limits<double>::infinity();

inline double plus(Semiring semiring, double a, double b) {
  const double high = std::max(a, b);
  const double low = std::min(a, b);
  if (semiring == Semiring::tropical || low == kNoPath) return high;
  return high + std::log1p(std::exp(low - high));
}

}  // namespace pathsum::detail
