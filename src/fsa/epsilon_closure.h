// The states that arcs with epsilon on both sides lead to from one state, and their scores.
//
// A closure costs time in proportion to what it holds, with a heap to take its components in order.
#pragma once

#include <cstdint>
#include <span>

#include "fsa/cycles.h"
#include "fsa/draft.h"

namespace pathsum::detail {

inline bool is_silent(const Graph& graph, std::int64_t arc) {
  return graph.arcs[arc].label == graph.epsilon && graph.output(arc) == graph.epsilon;
}

/// A graph's arcs that are epsilon on both sides and lead to useful states, with their origins.
struct SilentArcs {
  Draft draft;
  Graph graph;
  Components components;

  SilentArcs(const Graph& whole, const Buffer<std::uint8_t>& is_useful, const Task& task);
};

class EpsilonClosure {
 public:
  /// The arcs and the task must outlive it.
  EpsilonClosure(const SilentArcs& silent, Semiring semiring, const Task& task);

  /// The states, `source` first. Throws if the sum diverges.
  std::span<const State> find(State source);

  /// These two are for the states of the last `find`.
  double score(State state) const { return scores_[state]; }
  /// Appends the whole graph's arcs along the best path there. Only for the tropical semiring.
  void append_best_path(State state, Buffer<std::int64_t>& arcs) const;

 private:
  void pass_on(State state);

  const SilentArcs& silent_;
  Semiring semiring_;
  const Task& task_;
  Cycles cycles_;
  Buffer<double> scores_;
  Buffer<State> parents_;
  Buffer<std::int64_t> best_arcs_;  ///< for each state, the best from its parent
  Buffer<State> states_;
  Buffer<State> pending_;  ///< a heap of components, with repeats
};

}  // namespace pathsum::detail
