// A graph over tokens, composed with the standard CTC topology without building that, whose arcs
// would be the square of the tokens. The time is linear in the result.
#pragma once

#include "fsa/draft.h"

namespace pathsum::detail {

/// The graph is a connected transducer that never reads the blank. Each of its paths and each
/// alignment of that path's tokens make one path.
Draft ctc_expansion(const Graph& graph, Label blank, const Task& task);

}  // namespace pathsum::detail
