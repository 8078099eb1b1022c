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

[[noreturn]] void fail_for_cycle(const Graph& graph, const Buffer<std::uint8_t>& is_useful,
                                 const Task& task) {
  const Components components(graph, task);
  State component = 0;
  while (components.states_of(component).size() == 1 ||
         is_useful[components.states_of(component).front()] == 0) {
    ++component;
  }
  task.fail("state ", std::ranges::min(components.states_of(component)),
            " is on a cycle, so the states have no order; only self-loops are allowed");
}

/// For each useful state, the most arcs on a path to it, loops aside. Throws if there is a cycle.
Buffer<State> depths_of(const Graph& graph, const Buffer<std::uint8_t>& is_useful,
                        std::int64_t useful_count, const Task& task) {
  const auto counts = [&](const Arc& arc) {
    return arc.score != kImpossible && arc.destination != arc.source &&
           is_useful[arc.source] != 0 && is_useful[arc.destination] != 0;
  };
  auto waiting = task.buffer<std::int64_t>(kOrder, graph.num_states);
  for (const Arc& arc : std::span(graph.arcs, graph.num_arcs)) {
    waiting[arc.destination] += counts(arc) ? 1 : 0;
  }
  // The queue is in order of depth, so the last arc to reach a state is from the deepest.
  auto depths = task.buffer<State>(kOrder, graph.num_states);
  auto queue = task.buffer<State>(kOrder, useful_count + 1);
  std::int64_t queued = waiting[0] == 0 ? 1 : 0;
  for (std::int64_t at = 0; at < queued; ++at) {
    const State depth = depths[queue[at]];
    const std::span<const Arc> arcs = graph.arcs_of(queue[at]);
    for (const Arc& arc : arcs) {
      if (!counts(arc)) continue;
      depths[arc.destination] = depth + 1;
      queue[queued] = arc.destination;
      queued += --waiting[arc.destination] == 0 ? 1 : 0;
    }
    task.advance(5 * (1 + std::ssize(arcs)));
  }
  if (queued < useful_count) fail_for_cycle(graph, is_useful, task);
  return depths;
}

}  // namespace

Buffer<State> useful_states_in_order(const Graph& graph, const Task& task) {
  const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
  Buffer<State> order = marked_states(is_useful, task);
  const auto leads_back = [&](const Arc& arc) {
    return arc.destination < arc.source && arc.score != kImpossible && is_useful[arc.source] != 0 &&
           is_useful[arc.destination] != 0;
  };
  if (std::none_of(graph.arcs, graph.arcs + graph.num_arcs, leads_back)) return order;

  // A counting sort, so that states of one depth keep their order.
  const Buffer<State> depths = depths_of(graph, is_useful, order.size(), task);
  auto starts = task.buffer<State>(kOrder, depths.back() + 2);
  for (const State state : order) ++starts[depths[state] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto by_depth = task.buffer<State>(kOrder, order.size());
  for (const State state : order) by_depth[starts[depths[state]]++] = state;
  return by_depth;
}

namespace {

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
