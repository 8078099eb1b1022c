// Merging the states that have the same future, in O(m log n) for m arcs and n states.
//
// Outputs are moved as early as they can go. Each state then gets a potential, the score of its
// first completion; less the potentials, equivalent states have equal arcs, and partition
// refinement finds them. Unlike a shortest distance, that potential exists whatever the cycles
// weigh. The result takes its scores from one state of each class, so few of them change.
#pragma once

#include "fsa/draft.h"

namespace pathsum::detail {

/// Takes any graph. `tracing` is `none` or `many`. Each state's arcs come out sorted by label.
Draft minimize(const Graph& graph, Semiring semiring, const Task& task,
               Tracing tracing = Tracing::none);

}  // namespace pathsum::detail
