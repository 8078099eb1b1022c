// Composition, for algorithms that are built on it.
#pragma once

#include "fsa/draft.h"

namespace pathsum::detail {

/// Finished and trimmed, with `origins` in `a` and `second_origins` in `b`. The graphs must name
/// the same label as epsilon, and their arcs may be in any order.
Draft compose(const Graph& a, const Graph& b, const Task& task, Tracing tracing = Tracing::none);

}  // namespace pathsum::detail
