// Checking arcs that a k2 program has made or written to, which are on the host.
#pragma once

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

/// k2's property bits that hold for every automaton. Throws if one is not valid, scores aside.
/// The offsets must be in order.
int properties_of(const Fsa& a, const Task& task);

/// Whether every state and arc lies on a complete path.
bool is_connected(const Fsa& a, const Task& task);

/// Throws unless every score is -inf or finite.
void check_scores(const Fsa& a, const Task& task);

}  // namespace pathsum::detail::k2
