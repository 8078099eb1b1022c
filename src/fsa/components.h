// Strongly connected components, by Tarjan's depth-first search without recursion, in linear time.
// An arc of score -inf counts as absent.
#pragma once

#include <cstdint>
#include <span>

#include "core/task.h"
#include "fsa/graph.h"

namespace pathsum::detail {

/// Every state is in one component, and no arc leads to an earlier component.
struct Components {
  /// Component after component. Within one, only the arcs that closed a cycle in the search lead
  /// backwards.
  Buffer<State> states;
  Buffer<State> starts;            ///< [count + 1]: where each component starts in `states`
  Buffer<State> of_state;          ///< each state's component
  Buffer<std::uint8_t> is_cyclic;  ///< whether a component has several states, or a loop

  Components(const Graph& graph, const Task& task);

  State count() const { return static_cast<State>(is_cyclic.size()); }
  std::span<const State> states_of(State component) const {
    return {states.data() + starts[component], states.data() + starts[component + 1]};
  }

  /// Takes a large component's states by their numbers, which is far kinder to the cache.
  template <class Action>
  void for_states_in_any_order(State component, Action action) const {
    const bool is_large = 16 * std::ssize(states_of(component)) > states.size();
    const State end = is_large ? static_cast<State>(states.size()) : starts[component + 1];
    for (State at = is_large ? 0 : starts[component]; at < end; ++at) {
      if (!is_large || of_state[at] == component) action(is_large ? at : states[at]);
    }
  }
};

}  // namespace pathsum::detail
