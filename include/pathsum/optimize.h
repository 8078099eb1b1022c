// Making an automaton deterministic, and making it small.
//
// Both take acceptors or transducers, singly or in batches, in any order of arcs, connected or not.
// Both keep every string's score in the given semiring, taking scores that differ by less than
// 2^-17 to be equal. Their arc maps are ragged: the arcs that were merged into each arc.
#pragma once

#include "pathsum/fsa.h"

namespace pathsum {

/// An equivalent automaton in which no state has two arcs with one label. Input epsilons are
/// followed; the only ones left are chains that spell out outputs which do not fit on one arc.
///
/// Throws an ArgumentError if an input has two outputs, and a LimitError if paths with one input
/// drift apart for ever, in score or in output.
Fsa determinize(const Fsa& a, const SemiringOptions& options = {}, const Context& context = {});

/// Merges the states whose futures differ only by a constant score and a leading output. Epsilon
/// counts as a label. A nondeterministic automaton gives an equivalent one that is no larger, but
/// may not be the smallest.
Fsa minimize(const Fsa& a, const SemiringOptions& options = {}, const Context& context = {});

}  // namespace pathsum
