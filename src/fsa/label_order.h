// The order of labels in a sorted automaton.
#pragma once

#include <cstdint>

#include "pathsum/fsa.h"

namespace pathsum::detail {

/// Epsilon is first, as it is to OpenFst, which calls it 0. Then come the labels, and kFinal last.
inline std::uint32_t rank_of(Label label, Label epsilon) {
  if (label == epsilon) return 0;
  return static_cast<std::uint32_t>(label) + (label == kFinal ? 0 : 1);
}

/// Not for epsilon's rank.
inline Label label_of_rank(std::uint32_t rank) {
  return static_cast<Label>(rank) == kFinal ? kFinal : static_cast<Label>(rank - 1);
}

}  // namespace pathsum::detail
