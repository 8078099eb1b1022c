// Pushing scores towards the start, at the cost of one backward distance.
//
// Each arc gains its destination's distance and loses its source's. Along a complete path those
// cancel but for the start's, which is the total, so the first arc keeps that. If paths come back
// to the start, they go to a copy of it that does not.
#pragma once

#include "fsa/draft.h"

namespace pathsum::detail {

/// The result is trimmed. Throws if the sum diverges; distance.h can tell that without throwing.
Draft push(const Graph& graph, Semiring semiring, const Task& task,
           Tracing tracing = Tracing::none);

}  // namespace pathsum::detail
