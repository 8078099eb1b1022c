// Topological sorting of the states on complete paths, in linear time. States that are already in
// order stay in it.
#include <algorithm>

#include "fsa/components.h"
#include "fsa/connect.h"
#include "fsa/operation.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kOrder = "the order of the states";

Buffer<State> useful_states_in_order(const Graph& graph, const Task& task) {
  const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
  auto order = task.buffer<State>(kOrder);
  const auto leads_back = [&](const Arc& arc) {
    return arc.destination < arc.source && arc.score != kImpossible && is_useful[arc.source] != 0 &&
           is_useful[arc.destination] != 0;
  };
  if (std::none_of(graph.arcs, graph.arcs + graph.num_arcs, leads_back)) {
    for (State state = 0; state < graph.num_states; ++state) {
      if (is_useful[state] != 0) order.push_back(state);
    }
    return order;
  }
  const Components components(graph, task);
  for (State component = 0; component < components.count(); ++component) {
    const std::span<const State> states = components.states_of(component);
    if (is_useful[states.front()] == 0) continue;
    if (states.size() > 1) {
      task.fail("state ", std::ranges::min(states),
                " is on a cycle, so the states have no order; only self-loops are allowed");
    }
    order.push_back(states.front());
  }
  return order;
}

Draft top_sorted(const Graph& graph, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  const Buffer<State> order = useful_states_in_order(graph, task);
  if (order.empty()) return draft;
  auto numbers = task.buffer<State>(kOrder, graph.num_states, kNoState);
  for (State number = 0; number < order.size(); ++number) numbers[order[number]] = number;
  for (const State state : order) {
    for (std::int64_t index = graph.begin(state); index < graph.end(state); ++index) {
      const Arc& arc = graph.arcs[index];
      if (numbers[arc.destination] == kNoState || arc.score == kImpossible) continue;
      draft.add({numbers[state], numbers[arc.destination], arc.label, arc.score},
                graph.output(index));
      draft.origins.add(index);
    }
    task.advance(10 * (1 + graph.end(state) - graph.begin(state)));
  }
  draft.finish(order.size() - 1, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa top_sort(const Fsa& a, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  return transform(Call("top_sort", context), a, Form::of(a), options.arc_maps, top_sorted);
}

}  // namespace pathsum
