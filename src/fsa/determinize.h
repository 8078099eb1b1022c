// The subset construction, with weights and outputs.
//
// A state of the result is a set of the input's states, each with the score and the outputs that
// are still owed to it. An arc takes the sum of the scores, and the outputs that all have in
// common. Time and memory are linear in the subsets' arcs, but for sorting; there may be
// exponentially many subsets, or no end of them, which drift.h looks out for.
#pragma once

#include "fsa/draft.h"

namespace pathsum::detail {

/// Takes any graph. `tracing` is `none` or `many`. The tables are for messages. The result is trim.
Draft determinize(const Graph& graph, Semiring semiring, const Task& task,
                  Tracing tracing = Tracing::none, const Symbols& input_symbols = {},
                  const Symbols& output_symbols = {});

}  // namespace pathsum::detail
