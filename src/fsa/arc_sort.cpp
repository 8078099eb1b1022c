// Sorting each state's arcs, in O(arcs × log of the most arcs at a state).
#include "fsa/gpu.h"
#include "fsa/label_order.h"
#include "fsa/operation.h"
#include "fsa/side.h"
#include "fsa/sorting.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

struct Ranked {
  std::uint64_t label_and_destination;
  std::int64_t arc;  ///< breaks ties, which makes the sort stable

  auto operator<=>(const Ranked&) const = default;
};

Draft with_sorted_arcs(const Graph& graph, Side side, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  if (graph.is_empty()) return draft;
  draft.reserve(graph.num_arcs);
  auto ranks = task.buffer<Ranked>("the order of a state's arcs");
  for (State state = 0; state < graph.final_state(); ++state) {
    ranks.clear();
    for (std::int64_t arc = graph.begin(state); arc < graph.end(state); ++arc) {
      const Label label = label_on(side, graph, arc);
      ranks.push_back({sort_key(label, graph.epsilon, graph.arcs[arc].destination), arc});
    }
    stoppable_sort(ranks, task);
    for (const Ranked& ranked : ranks) {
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
