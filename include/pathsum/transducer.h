// The transducer loss, or RNN-T (Graves, 2012).
//
// A path runs through nodes (t, u), which mean t frames used and u labels written, from (0, 0) to
// (T, U). At each node with t < T the joiner gives scores s[t][u][c], and there are two arcs:
//
//   the blank, to (t + 1, u), with score s[t][u][blank];
//   the next label, to (t, u + 1), with score s[t][u][target[u]].
//
// The loss is -ln of the sum over the paths of exp(their scores), and its derivative for an arc's
// score is minus the arc's share of that sum. With `from_logits`, s is the log-softmax of the
// input, which adds the softmax times the node's share to the gradient.
#pragma once

#include <cstdint>
#include <optional>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/error.h"
#include "pathsum/targets.h"

namespace pathsum {

using JoinerScores = View<4>;               ///< [batch, time, labels + 1, classes]
using MutableJoinerScores = View<4, void>;  ///< [batch, time, labels + 1, classes]

/// Which arcs a node has. The last two forms are from Kang et al., "Fast and parallel decoding for
/// transducer" (2022).
enum class RnntForm : std::uint8_t {
  regular,      ///< a frame may write any number of labels, and ends with a blank
  modified,     ///< a label uses up its frame: its arc leads to (t + 1, u + 1)
  constrained,  ///< as `modified`, and the label's arc also pays s[t][u + 1][blank]
};

/// Options for `rnnt_loss`.
struct RnntOptions {
  /// The blank's column. A negative one counts from the end.
  std::int64_t blank = -1;
  /// Apply log-softmax to the scores first.
  bool from_logits = true;
  /// Which arcs a node has.
  RnntForm form = RnntForm::regular;
  /// A label written at frame t of T gains this times ((T - 1) / 2 - t).
  double delay_penalty = 0;
  /// If positive, each element of the gradient is limited to this size.
  double clamp = 0;
  /// [batch, time], for a pruned joiner: row r of frame t holds node (t, starts[t] + r). Nodes
  /// without a row have no arcs, and rows without a node are ignored.
  std::optional<Matrix> starts = {};
  /// Wait for arguments that are on a GPU and validate them as those on the host always are.
  /// Otherwise the kernel validates them, and a bad utterance gets a NaN loss.
  bool check = false;
};

/// Arrays for the results, on the scores' device. They must not overlap the inputs.
struct RnntOutputs {
  /// [batch]: float64 for float64 scores, otherwise float32.
  MutableVector losses;
  /// Each loss's derivative, with the scores' shape and type. Leave it out for the loss alone.
  std::optional<MutableJoinerScores> gradient = {};
};

/// Runs on the scores' device. On a GPU it queues work on `context.stream`, and waits only for
/// targets there that are concatenated or have no lengths.
/// `lengths` counts each utterance's frames, and defaults to all of them.
/// An utterance with no path gets +inf and a zero gradient.
void rnnt_loss(const JoinerScores& scores, const Targets& targets,
               const std::optional<Vector>& lengths, const RnntOutputs& outputs,
               const RnntOptions& options = {}, const Context& context = {});

}  // namespace pathsum
