// Paths as lists of labels. best_paths.h finds them.
#include <algorithm>

#include "fsa/best_paths.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {
namespace {

/// The most paths to list for one automaton without being given a count.
constexpr std::int64_t kMostUncountedPaths = 100'000;

/// In linear time. Throws if there are too many.
std::int64_t count_paths(const Graph& graph, const PathSums& sums, const Task& task) {
  const char* remedy = "; give n, to list the n best";
  const Components& components = sums.components();
  auto counts = task.buffer<std::int64_t>("the counts of paths", graph.num_states);
  for (std::int64_t at = components.states.size() - 1; at >= 0; --at) {
    const State state = components.states[at];
    if (!sums.is_useful(state)) continue;
    if (components.is_cyclic[components.of_state[state]] != 0) {
      task.fail("state ", state, " lies on a cycle, so there is no end to the paths", remedy);
    }
    std::int64_t count = state == graph.final_state() ? 1 : 0;
    for (const Arc& arc : graph.arcs_of(state)) {
      if (arc.score != kImpossible) count += counts[arc.destination];
    }
    if (count > kMostUncountedPaths) {
      task.fail<LimitError>("there are more than ", kMostUncountedPaths, " paths", remedy);
    }
    counts[state] = count;
    task.advance(4 * std::ssize(graph.arcs_of(state)));
  }
  return graph.is_empty() ? 0 : counts[0];
}

ScoredPath spelled(const Graph& graph, std::span<const std::int64_t> arcs) {
  ScoredPath path;
  path.labels.reserve(arcs.size() - 1);
  path.outputs.reserve(arcs.size() - 1);
  const auto keep = [&](Label label, std::vector<Label>& labels) {
    if (label != graph.epsilon && label != kFinal) labels.push_back(label);
  };
  for (const std::int64_t arc : arcs) {
    keep(graph.arcs[arc].label, path.labels);
    keep(graph.output(arc), path.outputs);
    path.score += graph.arcs[arc].score;
  }
  return path;
}

}  // namespace
}  // namespace detail

std::vector<std::vector<ScoredPath>> list_paths(const Fsa& a, std::optional<std::int64_t> n,
                                                const Context& context) {
  using namespace detail;
  const Call call("list_paths", context);
  if (n && *n < 0) call.fail("n is ", *n, ", but must be 0 or more");
  std::vector<std::vector<ScoredPath>> lists(a.size());
  for_each_graph(call, a, [&](std::int64_t member, const Graph& graph, const Task& task) {
    const PathSums sums(graph, task);
    const std::int64_t count = n ? *n : count_paths(graph, sums, task);
    const BestPaths paths = BestPaths::best(count, graph, sums, task);
    std::int64_t bytes = paths.size() * std::int64_t{sizeof(ScoredPath)};
    for (std::int64_t path = 0; path < paths.size(); ++path) {
      bytes += 2 * std::ssize(paths[path]) * std::int64_t{sizeof(Label)};
    }
    task.budget().take(bytes, "the listed paths");  // for the rest of the call
    lists[member].reserve(paths.size());
    for (std::int64_t path = 0; path < paths.size(); ++path) {
      lists[member].push_back(spelled(graph, paths[path]));
      task.advance(100 + 10 * std::ssize(paths[path]));
    }
  });
  return lists;
}

}  // namespace pathsum
