// Recognising a graph that is no more than CTC's alignments of one target, with blank 0.
#pragma once

#include <optional>
#include <vector>

#include "fsa/graph.h"

namespace pathsum::detail {

/// The target, if the graph has the shape that `ctc_graph` gives and no scores. Its states and arcs
/// may be in any order.
std::optional<std::vector<Label>> ctc_target_of(const Graph& graph);

}  // namespace pathsum::detail
