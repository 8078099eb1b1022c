// The connectionist temporal classification loss (Graves et al., 2006).
//
// A path gives each frame a class. It spells a target if merging its repeats and then dropping its
// blanks leaves that target. With s[t][c] the score of class c at frame t,
//
//   loss = -ln (sum over the paths that spell the target of exp(sum over t of s[t][path[t]])),
//
// and d loss / d s[t][c] is minus the occupancy: the share of that sum held by the paths that are
// in class c at frame t. Neither needs the scores to be normalised. With `from_logits`, s is the
// log-softmax of the input, which adds the softmax to the gradient. `log_priors` come off last.
#pragma once

#include <cstdint>
#include <optional>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/error.h"
#include "pathsum/targets.h"

namespace pathsum {

/// Options for `ctc_loss`.
struct CtcOptions {
  /// The blank's column. A negative one counts from the end.
  std::int64_t blank = 0;
  /// Apply log-softmax to the scores first.
  bool from_logits = false;
  /// [classes], subtracted from every frame.
  std::optional<Vector> log_priors = {};
  /// Wait for arguments that are on a GPU and validate them as those on the host always are.
  /// Otherwise the kernel validates them, and a bad utterance gets a NaN loss.
  bool check = false;
};

/// Arrays for the results, on the scores' device. They must not overlap the inputs.
struct CtcOutputs {
  /// [batch]: float64 for float64 scores, otherwise float32.
  MutableVector losses;
  /// Each loss's derivative, with the scores' shape and type. Leave it out for the loss alone.
  std::optional<MutableScores> gradient = {};
};

/// Runs on the scores' device; on a GPU it queues work on `context.stream` and does not wait.
/// `lengths` counts each utterance's frames, and defaults to all of them.
/// An utterance that no path can spell gets +inf and a zero gradient.
void ctc_loss(const Scores& scores, const Targets& targets, const std::optional<Vector>& lengths,
              const CtcOutputs& outputs, const CtcOptions& options = {},
              const Context& context = {});

}  // namespace pathsum
