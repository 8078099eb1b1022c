// The parts of a lattice: the moves that a search kept, between its states at each frame.
//
// A link's slack is how far it falls short of the best way into its node, so the slacks along a
// path add up to how far that is behind the best one. They are summed as whole numbers, so that the
// best way on from a node is found exactly.
#pragma once

#include <cstdint>

#include "decode/moves.h"

namespace pathsum::detail::decode {

using Cost = std::int64_t;
inline constexpr Cost kUnreachable = Cost{1} << 61;

PATHSUM_INLINE float as_slack(double nats) {
  return static_cast<float>(min_of(max_of(nats, 0.0), 1e30));
}
PATHSUM_INLINE Cost cost_of(double nats) {
  return static_cast<Cost>(min_of(nats, 0x1p28) * 0x1p30);
}
PATHSUM_INLINE Cost add_costs(Cost a, Cost b) { return min_of(a + b, kUnreachable - 1); }
/// The most that a path within the beam costs.
PATHSUM_INLINE Cost most_cost(double beam) {
  return beam < 0x1p28 ? cost_of(beam) : kUnreachable - 1;
}

struct LatticeNode {
  std::int32_t frames;  ///< how many have been read
  Label last;
};

struct Link : Transition {
  std::int32_t source;
  std::int32_t destination;
  float slack;

  /// Whether it lies on a path that costs at most `most`, if its destination costs `beyond`.
  PATHSUM_INLINE bool is_within(Cost most, Cost beyond) const {
    return beyond <= most && add_costs(beyond, cost_of(slack)) <= most;
  }
};

}  // namespace pathsum::detail::decode
