// The states of a composition, and the order of their arcs, for the host and the GPU.
//
// Between two matched labels, the first operand takes all of its epsilon arcs before the second
// takes any. Each pair of paths then gives exactly one path, which keeps sums over paths right.
//
// A pair's arcs are the first's moves alone, then the second's, and then the matches: for each arc
// of the state that is walked, the other state's arcs with its label. Each list is in its own
// order.
#pragma once

#include <cstdint>

#include "core/hash_index.h"
#include "pathsum/fsa.h"

namespace pathsum::detail {

inline constexpr const char* kPairs = "the pairs of states";

/// A state of the result, in one word.
class Pair {
 public:
  Pair() = default;
  PATHSUM_INLINE Pair(State first, State second, bool is_first_held = false)
      : bits_(static_cast<std::uint64_t>(first) << 32 | static_cast<std::uint64_t>(second) << 1 |
              (is_first_held ? 1U : 0U)) {}

  PATHSUM_INLINE State first() const { return static_cast<State>(bits_ >> 32); }
  PATHSUM_INLINE State second() const {
    return static_cast<State>(static_cast<std::uint32_t>(bits_) >> 1);
  }
  /// The second operand has moved alone, so the first may not until a label is matched.
  PATHSUM_INLINE bool is_first_held() const { return (bits_ & 1) != 0; }

  PATHSUM_INLINE Pair after_first_alone(State next) const { return {next, second()}; }
  PATHSUM_INLINE Pair after_second_alone(State next, bool first_has_epsilons) const {
    return {first(), next, first_has_epsilons};
  }

  PATHSUM_INLINE std::uint64_t hash() const { return hash_with(0, bits_); }
  bool operator==(const Pair&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

/// With no label for the first to match here, a move of the second would lead to a dead end.
PATHSUM_INLINE bool second_may_move(std::int64_t first_arcs, std::int64_t first_epsilons) {
  return first_epsilons < first_arcs;
}

/// The state with fewer arcs is walked, and its labels are looked up in the other.
PATHSUM_INLINE bool first_is_walked(std::int64_t first_arcs, std::int64_t second_arcs) {
  return first_arcs <= second_arcs;
}

}  // namespace pathsum::detail
