// The coarsest partition of states in which those of one class have, for each letter and class, as
// many arcs with that letter into that class. Counting makes it sound in any semiring, even where
// the automaton is nondeterministic.
//
// Each class in turn splits the others, and when one splits, only its smaller half need take
// another turn, as in Hopcroft's algorithm: O(m log n).
#pragma once

#include <cstdint>
#include <span>

#include "fsa/incoming.h"

namespace pathsum::detail {

/// Numbers from 0 for the items of a set, where equal items share one.
struct Numbering {
  Buffer<std::int32_t> of;
  std::int32_t count = 0;
};

/// `letters` numbers the arcs, and `coarse` the states: the result splits its classes, and never
/// joins them.
Numbering refined_classes(Numbering coarse, const Incoming& incoming, const Numbering& letters,
                          const Task& task);

}  // namespace pathsum::detail
