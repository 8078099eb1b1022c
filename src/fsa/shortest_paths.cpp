// The n best paths, as an automaton. best_paths.h finds them.
#include "fsa/best_paths.h"
#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {
namespace {

Draft chains_of(const BestPaths& paths, const Graph& graph, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  if (paths.size() == 0) return draft;
  const auto add = [&](std::int64_t source, std::int64_t destination, std::int64_t index) {
    const Arc& arc = graph.arcs[index];
    draft.add({next_state(source, task), next_state(destination, task), arc.label, arc.score},
              graph.output(index));
    draft.origins.add(index);
    task.advance(10);
  };
  std::int64_t states = 1;
  for (std::int64_t path = 0; path < paths.size(); ++path) {
    add(0, states, paths[path].front());
    states += std::ssize(paths[path]) - 1;
  }
  for (std::int64_t path = 0, state = 1; path < paths.size(); ++path) {
    for (const std::int64_t arc : paths[path].subspan(1)) {
      add(state, state + 1, arc);
      ++state;
    }
  }
  draft.finish(states, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa shortest_paths(const Fsa& a, std::int64_t n, const ArcMapOptions& options,
                   const Context& context) {
  using namespace detail;
  const Call call("shortest_paths", context);
  if (n < 0) call.fail("n is ", n, ", but must be 0 or more");
  const auto on_gpu = [&] {
    return n == 1 ? gpu::automata::best_path(call, a, options.arc_maps) : std::nullopt;
  };
  if (auto result = made_on_gpu(a, Form::of(a), on_gpu)) return *result;
  return transform(call, a, Form::of(a), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     const PathSums sums(graph, task);
                     return chains_of(BestPaths::best(n, graph, sums, task), graph, task, tracing);
                   });
}

}  // namespace pathsum
