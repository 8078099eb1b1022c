// Beam pruning, at the cost of two tropical distances.
//
// It works on pushed scores, in which a path scores what it loses to the best. Each arc of a best
// path is then exactly 0, so rounding cannot cut it, however narrow the beam.
#include "fsa/connect.h"
#include "fsa/distance.h"
#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {
namespace {

Draft within_beam(const Graph& graph, double beam, const Task& task, Tracing tracing) {
  const PathSums sums(graph, task);
  const ArcScores scores(graph);
  Buffer<double> pushed =
      sums.pushed(sums.backward(Semiring::tropical, scores).or_fail(task), scores);
  for (double& score : pushed) {
    if (score < -beam) score = kNoPath;  // it only saves the search some work
  }
  const Buffer<double> reaching = sums.forward(Semiring::tropical, ArcScores(pushed)).scores;

  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  if (graph.is_empty()) return draft;
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    if (!is_within(beam, reaching[graph.arcs[index].source] + pushed[index])) continue;
    draft.add(graph.arcs[index], graph.output(index));
    draft.origins.add(index);
  }
  draft.finish(graph.final_state(), task);
  trim(draft, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa prune(const Fsa& a, double beam, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  const Call call("prune", context);
  if (!(beam >= 0)) call.fail("beam is ", beam, ", but must be 0 or more");
  const auto on_gpu = [&] { return gpu::automata::prune(call, a, beam, options.arc_maps); };
  if (auto result = made_on_gpu(a, Form::of(a), on_gpu)) return *result;
  return transform(call, a, Form::of(a), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return within_beam(graph, beam, task, tracing);
                   });
}

}  // namespace pathsum
