// The sum over all complete paths, which is the start's backward distance, and its gradient.
//
// In the log semiring, pushed scores are the probabilities of a random walk, and the gradient is
// how often that takes each arc. Walking it conserves probability whatever the rounding, which
// exp(forward + score + backward - total) does not once scores are huge.
#include <algorithm>
#include <cmath>

#include "fsa/best_paths.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kGradient = "the gradient";

/// A graph with the scores that the caller gave, if any.
class Rescored {
 public:
  Rescored(const Graph& graph, const std::optional<Vector>& given, const Task& task)
      : graph_(graph) {
    if (!given) return;
    arcs_ = task.buffer<Arc>("the arcs' scores");
    arcs_.append({graph.arcs, graph.arcs + graph.num_arcs});
    graph_.arcs = arcs_.data();
    const bool is_double = given->dtype == DType::float64;
    doubles_ = task.buffer<double>("the arcs' scores", is_double ? graph.num_arcs : 0);
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
      const double score = load_real(*given, graph.first_arc + arc);
      arcs_[arc].score = checked_score(task.call(), graph.first_arc + arc, score);
      if (is_double) doubles_[arc] = arcs_[arc].score == kImpossible ? kNoPath : score;
    }
  }

  const Graph& graph() const { return graph_; }
  ArcScores scores() const { return doubles_.empty() ? ArcScores(graph_) : ArcScores(doubles_); }

 private:
  Graph graph_;
  Buffer<Arc> arcs_;
  Buffer<double> doubles_;
};

/// Turns the entering flow at a cyclic component's states into their expected visits.
void go_round(const Graph& graph, std::span<const State> states, Buffer<double>& pushed,
              Buffer<double>& visits, const auto& follow_cycles) {
  for (const State state : states) {
    const std::span scores(pushed.data() + graph.begin(state), pushed.data() + graph.end(state));
    double sum = 0;
    for (const double score : scores) sum += exp_nonpositive(score);
    const double excess = std::log(sum);
    for (double& score : scores) score -= excess;
    visits[state] = std::log(visits[state]);
  }
  follow_cycles();
  for (const State state : states) visits[state] = std::exp(visits[state]);
}

/// Given the pushed scores, it returns the expected counts in the same array.
Buffer<double> expected_counts(const Graph& graph, const PathSums& sums, Buffer<double> arcs,
                               const Task& task) {
  const Components& components = sums.components();
  auto visits = task.buffer<double>(kGradient, graph.num_states);
  visits[0] = 1;
  Cycles cycles(graph, components, ArcScores(arcs), Semiring::log, Direction::forward, task);
  for (State component = 0; component < components.count(); ++component) {
    const std::span<const State> states = components.states_of(component);
    if (components.is_cyclic[component] != 0 && sums.is_useful(states[0])) {
      go_round(graph, states, arcs, visits, [&] {
        const State divergent = cycles.follow(component, visits);
        if (divergent != kNoState) fail_to_converge(task, Semiring::log, divergent);
      });
    }
    for (const State state : states) {
      double sum = 0;
      for (std::int64_t arc = graph.begin(state); arc < graph.end(state); ++arc) {
        sum += arcs[arc] = exp_nonpositive(arcs[arc]);
      }
      const double scale = sum > 0 ? visits[state] / sum : 0;
      for (std::int64_t arc = graph.begin(state); arc < graph.end(state); ++arc) {
        const State next = graph.arcs[arc].destination;
        arcs[arc] *= scale;
        if (components.of_state[next] != component) visits[next] += arcs[arc];
      }
      task.advance(10 * (1 + std::ssize(graph.arcs_of(state))));
    }
  }
  return arcs;
}

double total_of(const Graph& given, const TotalScoreOptions& options, const Task& task) {
  if (given.is_empty()) return kNoPath;
  const Rescored rescored(given, options.scores, task);
  const Graph& graph = rescored.graph();
  const PathSums sums(graph, task);
  const Buffer<double> distances = sums.backward(options.semiring, rescored.scores()).or_fail(task);
  if (!options.gradient) return distances[0];

  const auto store = [&](std::int64_t arc, double value) {
    store_real(*options.gradient, graph.first_arc + arc, value);
  };
  if (options.semiring == Semiring::log) {
    const Buffer<double> counts =
        expected_counts(graph, sums, sums.pushed(distances, rescored.scores()), task);
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) store(arc, counts[arc]);
  } else {
    BestPaths paths(graph, sums, distances, rescored.scores(), task);
    const bool has_path = paths.find_next();
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) store(arc, 0);
    for (const std::int64_t arc : has_path ? paths[0] : std::span<std::int64_t>()) store(arc, 1);
  }
  return distances[0];
}

template <class Void>
void check_per_arc(const Call& call, const char* name, const View<1, Void>& array, const Fsa& a) {
  call.check_view(name, array);
  if (array.device.is_cuda()) call.fail(name, " is on a GPU, but must be on the host");
  if (!is_floating(array.dtype)) {
    call.fail<TypeError>(name, " is ", name_of(array.dtype), ", but must be of a floating type");
  }
  if (array.size() != a.num_arcs()) {
    call.fail(name, " has ", array.size(), " elements, but there are ", a.num_arcs(), " arcs");
  }
}

}  // namespace
}  // namespace detail

std::vector<double> total_score(const Fsa& a, const TotalScoreOptions& options,
                                const Context& context) {
  using namespace detail;
  const Call call("total_score", context);
  if (options.scores) check_per_arc(call, "scores", *options.scores, a);
  if (const auto& gradient = options.gradient) {
    check_per_arc(call, "gradient", *gradient, a);
    call.check_output("gradient", *gradient, gradient->shape, gradient->dtype, Device::cpu());
  }
  std::vector<double> totals(a.size());
  for_each_graph(call, a, [&](std::int64_t member, const Graph& graph, const Task& task) {
    totals[member] = total_of(graph, options, task);
  });
  return totals;
}

}  // namespace pathsum
