// The algorithms whose results, or arc maps, k2 defines otherwise than pathsum does. On the host.
#pragma once

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

// These two keep each string's best score, and give a connected result. Their columns are the
// splits and the values of a ragged arc map, in which the rows along a path spell out the best path
// of the operand that has the same labels.

/// Label 0 is a symbol like any other. An arc scores the sum of its row, unless `pushing` moves
/// scores earlier, by the sum in that semiring of the paths that are still undecided.
Made determinize_paths(const Fsa& a, std::optional<Semiring> pushing, const Task& task);

/// No arcs are merged: between two real arcs, only the best path of epsilons counts, and it counts
/// once.
Made bypass_epsilons(const Fsa& a, const Task& task);

/// As `compose`, to a batch. With `partners`, each `b[i]` meets `a[partners[i]]`. The columns are
/// the two arc maps, and the outputs if there are any.
Made compose_members(const Fsa& a, const Fsa& b, std::optional<Indexes> partners, const Task& task);

/// For each token, the keys of its group whose preceding tokens match its own furthest back. A key
/// is a token whose count is not 0, and it must match some token other than itself. Gives the mean
/// and variance of those keys' scores, their number, and the length of the match. With no match,
/// the number is 0, and the mean and variance are of all the group's keys. `boundary` is taken to
/// come before each group.
Columns matching_stats(Lists groups, Label boundary, const float* scores, const Index* counts,
                       const Task& task);

}  // namespace pathsum::detail::k2
