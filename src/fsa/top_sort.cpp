// Topological sorting of the states on complete paths, in linear time. If they are already in order
// they stay in it. Otherwise they go by depth, which a GPU can find in parallel too.
#include <algorithm>
#include <numeric>

#include "fsa/components.h"
#include "fsa/connect.h"
#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kOrder = "the order of the states";

/// For each useful state, the most arcs on a path to it, loops aside. Throws if there is a cycle.
Buffer<State> depths_of(const Graph& graph, const Buffer<std::uint8_t>& is_useful,
                        const Task& task) {
  const Components components(graph, task);
  auto depths = task.buffer<State>(kOrder, graph.num_states);
  for (State component = 0; component < components.count(); ++component) {
    const std::span<const State> states = components.states_of(component);
    if (is_useful[states.front()] == 0) continue;
    if (states.size() > 1) {
      task.fail("state ", std::ranges::min(states),
                " is on a cycle, so the states have no order; only self-loops are allowed");
    }
    for (const Arc& arc : graph.arcs_of(states.front())) {
      if (arc.score == kImpossible || arc.destination == arc.source) continue;
      depths[arc.destination] = std::max(depths[arc.destination], depths[arc.source] + 1);
    }
    task.advance(5 * (1 + std::ssize(graph.arcs_of(states.front()))));
  }
  return depths;
}

Buffer<State> useful_states_in_order(const Graph& graph, const Task& task) {
  const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
  auto order = task.buffer<State>(kOrder);
  for (State state = 0; state < graph.num_states; ++state) {
    if (is_useful[state] != 0) order.push_back(state);
  }
  const auto leads_back = [&](const Arc& arc) {
    return arc.destination < arc.source && arc.score != kImpossible && is_useful[arc.source] != 0 &&
           is_useful[arc.destination] != 0;
  };
  if (std::none_of(graph.arcs, graph.arcs + graph.num_arcs, leads_back)) return order;

  // A counting sort, so that states of one depth keep their order.
  const Buffer<State> depths = depths_of(graph, is_useful, task);
  auto starts = task.buffer<State>(kOrder, depths.back() + 2);
  for (const State state : order) ++starts[depths[state] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto by_depth = task.buffer<State>(kOrder, order.size());
  for (const State state : order) by_depth[starts[depths[state]]++] = state;
  return by_depth;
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
  const Call call("top_sort", context);
  const auto on_gpu = [&] { return gpu::automata::top_sort(call, a, options.arc_maps); };
  if (auto result = made_on_gpu(a, Form::of(a), on_gpu)) return *result;
  return transform(call, a, Form::of(a), options.arc_maps, top_sorted);
}

}  // namespace pathsum
