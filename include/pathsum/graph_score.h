// The sum of frame scores over the paths of a graph.
//
// A path of the graph fits an utterance if it has one label for each frame, epsilons aside. With
// s[t][c] the score of class c at frame t, and w[a] that of arc a,
//
//   total = ln (sum over the paths that fit of exp(sum of their w[a] + sum over t of s[t][label])).
//
// d total / d s[t][c] is the occupancy: the share of that sum held by the paths that read c at
// frame t. d total / d w[a] is how often a path is expected to take the arc. In the tropical
// semiring the total is the best path's score, and both derivatives count along that path.
#pragma once

#include <optional>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/fsa.h"

namespace pathsum {

/// Options for `graph_score`.
struct GraphScoreOptions {
  /// Whether to sum over the paths, or take the best.
  Semiring semiring = Semiring::log;
  /// [arcs], of any floating type, to use in place of the graphs' own scores.
  std::optional<Vector> arc_scores = {};
  /// [batch], on the scores' device. Each utterance's derivatives are multiplied by its weight.
  std::optional<Vector> weights = {};
  /// Wait for arguments that are on a GPU and validate them as those on the host always are.
  /// Otherwise the kernel validates them, and a bad one gives NaN.
  bool check = false;
};

/// Arrays for the results, on the scores' device. They must not overlap the inputs.
struct GraphScoreOutputs {
  /// [batch]: float64 for float64 scores, otherwise float32.
  MutableVector totals;
  /// Each total's derivative, with the scores' shape, and their type or that of the totals.
  std::optional<MutableScores> gradient = {};
  /// [arcs], float32 or float64: the derivative in the arcs' scores, summed over the batch.
  std::optional<MutableVector> arc_gradient = {};
};

/// `graphs` is one automaton for the whole batch, or a batch with one for each utterance, on any
/// device. Its input labels are columns. It keeps what the first call prepares, for later ones.
///
/// Runs on the scores' device; on a GPU it queues work on `context.stream`, and waits only to
/// prepare a graph. `lengths` counts each utterance's frames, and defaults to all of them. An
/// utterance that no path fits gets -inf and zero derivatives.
void graph_score(const Scores& scores, const Fsa& graphs, const std::optional<Vector>& lengths,
                 const GraphScoreOutputs& outputs, const GraphScoreOptions& options = {},
                 const Context& context = {});

}  // namespace pathsum
