// Reading either side of a transducer with the same code.
#pragma once

#include "fsa/graph.h"
#include "pathsum/algebra.h"

namespace pathsum::detail {

inline Label label_on(Side side, const Graph& graph, std::int64_t arc) {
  return side == Side::input ? graph.arcs[arc].label : graph.output(arc);
}

}  // namespace pathsum::detail
