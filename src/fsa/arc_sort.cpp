// Sorting each state's arcs, in O(arcs × log of the most arcs at a state).
#include "fsa/arc_sort.h"

#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

Draft with_sorted_arcs(const Graph& graph, Side side, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  if (graph.is_empty()) return draft;
  draft.reserve(graph.num_arcs);
  auto ranks = task.buffer<RankedArc>("the order of a state's arcs");
  for (State state = 0; state < graph.final_state(); ++state) {
    rank_arcs(graph, state, side, ranks, task);
    for (const RankedArc& ranked : ranks) {
      draft.add(graph.arcs[ranked.arc], graph.output(ranked.arc));
      draft.origins.add(ranked.arc);
    }
    task.advance(5 * (1 + ranks.size()));
  }
  draft.finish(graph.final_state(), task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa arc_sort(const Fsa& a, const ArcSortOptions& options, const Context& context) {
  using namespace detail;
  const Call call("arc_sort", context);
  const auto on_gpu = [&] {
    return gpu::automata::arc_sort(call, a, options.by, options.arc_maps);
  };
  if (auto result = made_on_gpu(a, Form::of(a), on_gpu)) return *result;
  return transform(call, a, Form::of(a), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return with_sorted_arcs(graph, options.by, task, tracing);
                   });
}

}  // namespace pathsum
