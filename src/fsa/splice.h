// What the operations that join whole automata end to end, or side by side, have in common.
#pragma once

#include "fsa/operation.h"

namespace pathsum::detail {

/// The form of a result that holds arcs of both operands.
Form joined_form(const Call& call, const Fsa& a, const Fsa& b);

/// Where a copy of a graph goes. It takes a state for each of the graph's but the last.
struct Splice {
  State start = 0;
  /// The final arcs become epsilon arcs to this state. Without one, they stay final.
  State exit = kNoState;
  bool is_second_operand = false;
  /// Added to the origins.
  std::int64_t first_origin = 0;

  /// The graph's arc, moved into the copy.
  void add_arc(const Graph& graph, std::int64_t arc, Draft& draft) const;
  /// The same, as an epsilon arc to any state of the draft.
  void add_as_epsilon(const Graph& graph, std::int64_t arc, State destination, Draft& draft) const;
  void add_all(const Graph& graph, Draft& draft, const Task& task) const;

 private:
  void trace(std::int64_t arc, Draft& draft) const;
};

inline std::int64_t states_before_last(const Graph& graph) {
  return graph.is_empty() ? 0 : graph.num_states - 1;
}

/// These add an arc of score 0 that comes of no operand.
void add_link(State source, State destination, Draft& draft);
void add_ending(State source, Draft& draft);

}  // namespace pathsum::detail
