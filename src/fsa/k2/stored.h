// The int32 array in which k2 saves arcs, on the host.
//
// One automaton is just its arcs. A batch of n starts with n and 0, and then has where each
// automaton's states start and where its arcs do, in n + 1 words each.
#pragma once

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

/// The two arrays of offsets for the arcs at the end of `words`. Throws unless the header fits, and
/// the arcs are in the order of their sources.
Columns read_stored(Indexes words, bool is_batch, const Task& task);

Columns stored_batch(const Fsa& a, const Task& task);

}  // namespace pathsum::detail::k2
