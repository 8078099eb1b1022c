// How the searches on the host and on a GPU both treat a frame.
#pragma once

#include <cstdint>
#include <limits>

#include "core/exp.h"
#include "decode/moves.h"

namespace pathsum::detail::decode {

/// A frame that overflows its room is tried again with a narrower beam, down to this. Ties cannot
/// be parted by any beam, so then the first to come are kept.
inline constexpr double kNarrowestBeam = 1e-3;
PATHSUM_INLINE double narrowed(double beam) { return min_of(beam, 64.0) / 2; }

/// A logit's term in the sum of a softmax, once the frame's best has been taken from it.
PATHSUM_INLINE float share_of_softmax(float logit) {
  return logit > -25 ? exp_nonpositive(logit) : 0;
}

/// The lowest score of a label that is worth trying, at a frame whose best is `top`.
PATHSUM_INLINE float least_live_score(float top, double beam) {
  return static_cast<float>(max_of<double>(top - beam, std::numeric_limits<float>::lowest()));
}
/// The best path alone would fill the beam with so many labels.
PATHSUM_INLINE std::int32_t most_live_labels(std::int32_t max_active) {
  return max_of(max_active, 64);
}
PATHSUM_INLINE bool is_better(const LiveLabel& a, const LiveLabel& b) {
  return a.score > b.score || (a.score == b.score && a.label < b.label);
}

}  // namespace pathsum::detail::decode
