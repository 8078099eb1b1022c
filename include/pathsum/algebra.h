// Operations that rearrange and combine automata.
//
// Each takes acceptors or transducers, singly or in batches, in any order of arcs, connected or
// not. Of two operands, a single automaton meets each member of a batch.
#pragma once

#include "pathsum/fsa.h"

namespace pathsum {

/// Keeps the states and arcs that lie on a complete path, in their order.
Fsa connect(const Fsa& a, const ArcMapOptions& options = {}, const Context& context = {});

}  // namespace pathsum
