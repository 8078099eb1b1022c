// What the back ends of a graph sum are given, and the order in which they try their numbers.
#pragma once

#include <cstdint>

#include "core/element.h"
#include "loss/graph/plan_view.h"
#include "pathsum/array.h"

// For code that is written once for a CPU thread and for a GPU block.
#ifdef __CUDACC__
#define PATHSUM_TEAM __device__ __forceinline__
#else
#define PATHSUM_TEAM inline
#endif

namespace pathsum::detail::graph {

/// Every view but `parameters` is on the scores' device. Those that may be left out are then null.
struct Problem {
  Scores scores;
  Semiring semiring = Semiring::log;
  Vector parameters = {};
  MutableVector totals = {};

  /// An utterance's derivatives are multiplied by its weight, and by `scale`.
  Vector weights = {};
  double scale = 1;
  MutableScores gradient = {};
  /// Added to the gradient before that is rounded. Of the type of a loss.
  Scores base = {};
  /// It is added to.
  MutableVector parameter_gradient = {};
  bool clears_parameter_gradient = true;

  PATHSUM_INLINE std::int64_t batch() const { return scores.shape[0]; }
  PATHSUM_INLINE bool needs_gradient() const { return gradient.data != nullptr; }
  PATHSUM_INLINE bool needs_counts() const { return parameter_gradient.data != nullptr; }
  PATHSUM_INLINE bool needs_derivatives() const { return needs_gradient() || needs_counts(); }
  PATHSUM_INLINE double weight(std::int64_t utterance) const {
    return weights.data == nullptr ? scale : scale * load_real(weights, utterance);
  }
};

/// The kinds of number in numbers.h.
enum class Tier : std::uint8_t { scaled_float, scaled_double, wide, best };
inline constexpr int kTierCount = 4;

/// A loop's weight is rounded the same way in every frame. Not far past this, that could build up
/// to 1e-4 in the gradient.
inline constexpr std::int64_t kMostFloatFrames = 2048;

/// An utterance goes from here to each next tier until one can vouch for its result.
PATHSUM_INLINE Tier first_tier(const Problem& problem, const PlanView& plan) {
  if (problem.semiring == Semiring::tropical) return Tier::best;
  if (!plan.is_well_connected) return Tier::wide;
  return problem.scores.dtype == DType::float64 || problem.scores.shape[1] > kMostFloatFrames
             ? Tier::scaled_double
             : Tier::scaled_float;
}
PATHSUM_INLINE Tier last_tier(const Problem& problem) {
  return problem.semiring == Semiring::tropical ? Tier::best : Tier::wide;
}
// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): one past the last ends a loop
PATHSUM_INLINE Tier next(Tier tier) { return static_cast<Tier>(static_cast<int>(tier) + 1); }

enum class Status : std::uint8_t {
  ok,
  impossible,  ///< the total is -inf, and the derivatives zero
  undefined,   ///< the total and the derivatives are NaN
  imprecise,   ///< it must be redone in the next tier
};

/// What is taken off the score of every link into an emitting node, and into the final one, so that
/// none is above 0. A path has one such link for each frame, and one at its end.
struct Shifts {
  double emitting;
  double final;  ///< NaN if a score is NaN or +inf
};

}  // namespace pathsum::detail::graph
