// The transducer for frameworks with automatic differentiation: the loss in two phases, so that
// the gradient is written once and already scaled, and the sum over arcs whose scores are given.
#pragma once

#include <optional>

#include "loss/transducer/problem.h"
#include "pathsum/transducer.h"

namespace pathsum::detail::transducer {

/// The arrays behind a `Tape`, both contiguous.
struct TapeArrays {
  View<4, void> cells;    ///< [batch, frames, rows, Tape::kCellParts], of the losses' type
  MutableScores classes;  ///< [batch, frames, rows], int32
};

/// Without a tape this computes the losses alone. `origins`, for k2's functions, gives each
/// utterance's first label and frame, and lets a label be the blank.
void forward(const JoinerScores& scores, const Targets& targets,
             const std::optional<Vector>& lengths, const std::optional<Matrix>& origins,
             const RnntOptions& options, const MutableVector& losses,
             const std::optional<TapeArrays>& tape, const Context& context);

void backward(const JoinerScores& scores, const RnntOptions& options, const TapeArrays& tape,
              const Vector& upstream, const MutableJoinerScores& gradient, const Context& context);

/// The losses, and each arc's share, from the arcs' scores, which are float32 or float64.
/// The blanks' are [batch, frames, labels + 1]. The labels' are [batch, frames, labels], or in the
/// regular form may have one more frame, whose labels are written after the last.
/// `boundary` is [batch, 4]: the first label and frame, and then the end of each.
/// Of `options`, the form, the delay penalty and `check` apply.
void sum_arcs(const char* operation, const ArcPair<Scores>& scores, const Matrix& boundary,
              const RnntOptions& options, const MutableVector& losses,
              const std::optional<ArcPair<MutableScores>>& shares, const Context& context);

}  // namespace pathsum::detail::transducer
