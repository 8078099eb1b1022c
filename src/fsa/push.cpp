#include "fsa/push.h"

#include "fsa/connect.h"
#include "fsa/distance.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {

Draft push(const Graph& graph, Semiring semiring, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  const PathSums sums(graph, task);
  if (graph.is_empty() || !sums.is_useful(0)) return draft;
  const ArcScores scores(graph);
  const Buffer<double> distances = sums.backward(semiring, scores).or_fail(task);
  const Buffer<double> pushed = sums.pushed(distances, scores);

  const Components& components = sums.components();
  const bool splits_start = components.is_cyclic[components.of_state[0]] != 0 && distances[0] != 0;
  const State start_again = splits_start ? graph.final_state() : 0;
  const auto copy_arcs = [&](State state, State source, double added) {
    for (std::int64_t index = graph.begin(state); index < graph.end(state); ++index) {
      if (pushed[index] == kNoPath) continue;
      const Arc& arc = graph.arcs[index];
      draft.add({source, arc.destination == 0 ? start_again : arc.destination, arc.label,
                 static_cast<float>(pushed[index] + added)},
                graph.output(index));
      draft.origins.add(index);
    }
    task.advance(5 * std::ssize(graph.arcs_of(state)));
  };
  draft.reserve(graph.num_arcs);
  copy_arcs(0, 0, distances[0]);
  for (State state = 1; state < graph.final_state(); ++state) copy_arcs(state, state, 0);
  if (splits_start) copy_arcs(0, start_again, 0);
  draft.finish(graph.final_state() + (splits_start ? 1 : 0), task);
  trim(draft, task);
  return draft;
}

}  // namespace detail

Fsa push(const Fsa& a, const SemiringOptions& options, const Context& context) {
  using namespace detail;
  return transform(Call("push", context), a, Form::of(a), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return detail::push(graph, options.semiring, task, tracing);
                   });
}

}  // namespace pathsum
