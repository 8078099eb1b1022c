// Summing, ranking and reweighting the complete paths of automata.
//
// Each function takes acceptors or transducers, singly or in batches, in any order of arcs,
// connected or not, with cycles or without. If a sum that it needs diverges, it throws an
// ArgumentError that names a state. Cycles that lie on no complete path do not matter.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pathsum/fsa.h"

namespace pathsum {

/// Options for `total_score`. The arrays have one element of any floating type for each arc of the
/// batch. They are on the host, or on the automaton's device.
struct TotalScoreOptions {
  /// Whether to sum over the paths, or take the best.
  Semiring semiring = Semiring::log;
  /// To use in place of the arcs' own. float64 keeps its precision, but has float32's range.
  std::optional<Vector> scores = {};
  /// It is given the derivative of each total in its own arcs' scores: how often a path is expected
  /// to take the arc or, in the tropical semiring, 1 along the first of `shortest_paths`. It is 0
  /// where there is no complete path.
  std::optional<MutableVector> gradient = {};
};

/// For each automaton, the sum over its complete paths, which is -inf if there are none.
std::vector<double> total_score(const Fsa& a, const TotalScoreOptions& options = {},
                                const Context& context = {});

/// Keeps the arcs that lie on a complete path within `beam` of the best, in their order.
Fsa prune(const Fsa& a, double beam, const ArcMapOptions& options = {},
          const Context& context = {});

/// The `n` best paths, or all if there are fewer, as chains that share only their first and last
/// states. The start's arcs lead into them, best first. Of paths that tie, the one with fewer arcs
/// comes first, and then the one that takes the earlier arc where they part.
Fsa shortest_paths(const Fsa& a, std::int64_t n = 1, const ArcMapOptions& options = {},
                   const Context& context = {});

/// One complete path, without its epsilons or `kFinal`.
struct ScoredPath {
  /// What it reads.
  std::vector<Label> labels;
  /// What it outputs.
  std::vector<Label> outputs;
  /// The sum of its arcs' scores.
  double score = 0;

  bool operator==(const ScoredPath&) const = default;
};

/// For each automaton, its `n` best paths in the order of `shortest_paths`. Without `n` it gives
/// them all, and more than 100,000 are a LimitError.
std::vector<std::vector<ScoredPath>> list_paths(const Fsa& a, std::optional<std::int64_t> n = {},
                                                const Context& context = {});

/// Moves scores towards the start, so that each other state's arcs sum to 0 and the start's to the
/// total. Each path keeps its score and its labels. What lies on no complete path is dropped, and a
/// start that lies on a cycle is split in two, unless the total is 0.
Fsa push(const Fsa& a, const SemiringOptions& options = {}, const Context& context = {});

/// Removes the arcs whose label and output are both epsilon, and whatever is then useless. Arcs
/// that differ only in score become one. The arc map is ragged, and follows the best of the paths
/// that make each arc.
Fsa remove_epsilon(const Fsa& a, const SemiringOptions& options = {}, const Context& context = {});

}  // namespace pathsum
