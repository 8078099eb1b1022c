// Reversal, in linear time. States are numbered backwards, so a top-sorted graph stays so: the last
// state starts, its final arcs become epsilon arcs, and the old start gets the only final arc.
#include <numeric>

#include "fsa/splice.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

/// Highest destination first, by a stable counting sort.
Buffer<std::int64_t> arcs_by_destination(const Graph& graph, const Task& task) {
  constexpr const char* kOrder = "the order of the arcs";
  const std::span arcs(graph.arcs, graph.num_arcs);
  auto ends = task.buffer<std::int64_t>(kOrder, graph.num_states);
  for (const Arc& arc : arcs) ++ends[graph.final_state() - arc.destination];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  auto order = task.buffer<std::int64_t>(kOrder, graph.num_arcs);
  for (std::int64_t arc = graph.num_arcs - 1; arc >= 0; --arc) {
    order[--ends[graph.final_state() - arcs[arc].destination]] = arc;
    task.advance(10);
  }
  return order;
}

Draft reversed(const Graph& graph, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  if (graph.is_empty()) return draft;
  const State last = graph.final_state();
  const auto inner = [&](Label label) { return label == kFinal ? graph.epsilon : label; };
  draft.reserve(graph.num_arcs + 1);
  for (const std::int64_t index : arcs_by_destination(graph, task)) {
    const Arc& arc = graph.arcs[index];
    draft.add({last - arc.destination, last - arc.source, inner(arc.label), arc.score},
              inner(graph.output(index)));
    draft.origins.add(index);
    task.advance(10);
  }
  add_ending(last, draft);
  draft.finish(graph.num_states, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa reverse(const Fsa& a, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  return transform(Call("reverse", context), a, Form::of(a), options.arc_maps, reversed);
}

}  // namespace pathsum
