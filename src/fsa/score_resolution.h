// When two scores count as one, for the algorithms that merge states.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace pathsum::detail {

/// Just above the rounding of float32 scores below 100, so that rounding keeps no states apart.
inline constexpr double kScoreResolution = 0x1p-17;

/// The same for all scores that are nearest to one multiple of `step`, however large they are.
inline std::uint64_t score_cell(double score, double step = kScoreResolution) {
  return std::bit_cast<std::uint64_t>(std::rint(score / step) + 0.0);  // the sum turns -0 into 0
}

}  // namespace pathsum::detail
