// The sums over the paths that lead to each state, or from it, and what is made of them.
//
// The automata are on the host, with their states in any order. Where there are no cycles, states
// off the complete paths have their true sums too, as in k2; with cycles they have -inf.
#pragma once

#include "fsa/cycles.h"
#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

struct SumOptions {
  Semiring semiring = Semiring::log;
  /// Of the result. The sums themselves are always in double.
  bool is_double = true;
};

Columns state_scores(const Fsa& a, Direction direction, SumOptions options, const Task& task);

/// For each arc, the sum over the complete paths through it, less the sum over all.
Columns arc_posteriors(const Fsa& a, SumOptions options, const Task& task);

/// These give the float32 gradient in the arcs' scores, from the one in the results above, when the
/// scores were `scores`. They refuse cycles. Of arcs that tie, the last is the best.
Columns state_scores_gradient(const Fsa& a, Direction direction, Semiring semiring,
                              const float* scores, const Vector& upstream, const Task& task);
Columns arc_posteriors_gradient(const Fsa& a, Semiring semiring, const float* scores,
                                const Vector& upstream, const Task& task);

/// `count` paths of each automaton that has any, at evenly spaced quantiles of its distribution.
/// Gives the automata's splits, the paths' splits, and the arcs.
Columns spaced_paths(const Fsa& a, Index count, const Task& task);

}  // namespace pathsum::detail::k2
