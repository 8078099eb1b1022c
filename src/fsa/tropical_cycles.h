// Best scores inside one cyclic component, whose arcs may be positive.
//
// This is the Bellman-Ford queue, with the tree of best paths kept in preorder. When a state
// improves, its descendants leave the tree, so no time goes on scores that are known to be stale,
// and a cycle that gains shows the moment that it closes. It is O(states * arcs) at worst, and
// close to linear in practice.
#pragma once

#include <optional>
#include <span>

#include "core/task.h"
#include "fsa/links.h"

namespace pathsum::detail {

class TropicalCycles {
 public:
  explicit TropicalCycles(const Task& task);

  /// A state's links are those that it passes its score along. `scores` holds what enters each
  /// state from outside, and is given the best. Returns a state on a cycle that gains more than
  /// rounding explains, or else kNoState.
  State solve(Links& links, std::span<double> scores);

  /// The state before this one on its best path, or kNoState if that enters here.
  State parent(State state) const { return nodes_[state].parent; }

 private:
  static constexpr State kDetached = -1;

  struct Node {
    double score;
    State parent = kNoState;
    State depth = kDetached;
    State next = kNoState;
    State previous = kNoState;
    State next_queued = kNoState;
    bool is_queued = false;
  };
  struct Gain {
    State state;
    double amount;
  };

  /// If there is no gain, these two leave the best scores in the nodes.
  std::optional<Gain> find_gain(const Links& links, std::span<const double> entering);
  /// It ignores the links that score above `ceiling`.
  std::optional<Gain> relax(const Links& links, std::span<const double> entering, double ceiling);
  void attach(State state, State parent);
  /// Takes a state and its descendants out of the tree. Returns whether `sought` was one of them.
  bool detach(State state, State sought);

  const Task& task_;
  Buffer<Node> nodes_;  ///< the last is the tree's root
  State first_queued_ = kNoState;
  State last_queued_ = kNoState;
};

}  // namespace pathsum::detail
