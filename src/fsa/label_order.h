// The order of labels in a sorted automaton.
#pragma once

#include <cstdint>
#include <limits>

#include "core/lanes.h"
#include "pathsum/fsa.h"

namespace pathsum::detail {

inline constexpr std::uint32_t kEpsilonRank = 0;
inline constexpr std::uint32_t kFinalRank = std::numeric_limits<std::uint32_t>::max();

/// Epsilon is first, as it is to OpenFst, which calls it 0. Then come the labels, and kFinal last.
PATHSUM_INLINE std::uint32_t rank_of(Label label, Label epsilon) {
  if (label == epsilon) return kEpsilonRank;
  return label == kFinal ? kFinalRank : static_cast<std::uint32_t>(label) + 1;
}

/// What `arc_sort` orders a state's arcs by.
PATHSUM_INLINE std::uint64_t sort_key(Label label, Label epsilon, State destination) {
  return std::uint64_t{rank_of(label, epsilon)} << 32 | static_cast<std::uint32_t>(destination);
}

/// Not for epsilon's rank.
inline Label label_of_rank(std::uint32_t rank) {
  return rank == kFinalRank ? kFinal : static_cast<Label>(rank - 1);
}

}  // namespace pathsum::detail
