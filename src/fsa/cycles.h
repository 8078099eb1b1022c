// Following the arcs inside one component, any number of times, in either semiring.
#pragma once

#include <cstdint>
#include <span>

#include "fsa/components.h"
#include "fsa/log_cycles.h"
#include "fsa/semiring.h"
#include "fsa/tropical_cycles.h"

namespace pathsum::detail {

/// A graph's own scores, or others in their place.
class ArcScores {
 public:
  explicit ArcScores(const Graph& graph) : arcs_(graph.arcs), are_own_(true) {}
  /// They must be -inf wherever the graph's are. In the log semiring, that must be the only -inf
  /// inside a component.
  explicit ArcScores(const Buffer<double>& values) : values_(values.data()) {}

  double operator[](std::int64_t arc) const { return are_own_ ? arcs_[arc].score : values_[arc]; }
  /// Doubles are allowed for some arithmetic on the way here, too.
  double rounding() const { return are_own_ ? 0x1p-24 : 0x1p-46; }

 private:
  const Arc* arcs_ = nullptr;
  const double* values_ = nullptr;
  bool are_own_ = false;
};

/// Whether scores flow along the arcs, or against them.
enum class Direction : std::uint8_t { forward, backward };

/// Everything that it is given must outlive it.
class Cycles {
 public:
  Cycles(const Graph& graph, const Components& components, ArcScores arc_scores, Semiring semiring,
         Direction direction, const Task& task);

  /// For the component's states, `scores` holds what enters from outside, and is given the sums.
  /// Returns a state at which they diverge, or else kNoState. In the tropical semiring, `parents`
  /// may be given; where a best score now comes from another state, it is set to that one.
  State follow(State component, std::span<double> scores, std::span<State> parents = {}) {
    if (components_.is_cyclic[component] == 0) return kNoState;
    return solve(component, scores, parents);
  }

 private:
  State solve(State component, std::span<double> scores, std::span<State> parents);
  void gather_links(State component);

  const Graph& graph_;
  const Components& components_;
  ArcScores arc_scores_;
  Semiring semiring_;
  Direction direction_;
  const Task& task_;
  Buffer<State> states_;   ///< the component's
  Buffer<State> numbers_;  ///< for each state of the graph, its place among those
  Buffer<double> scores_;
  Links links_;
  TropicalCycles tropical_;
  LogCycles log_;
};

/// Throws the ArgumentError for a sum that diverges. `cycles` is "cycles" or a kind of them.
[[noreturn]] void fail_to_converge(const Task& task, Semiring semiring, State state,
                                   const char* cycles = "cycles");

}  // namespace pathsum::detail
