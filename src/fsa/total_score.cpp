// The sum over all complete paths, which is the start's backward distance, and its gradient.
//
// In the log semiring, pushed scores are the probabilities of a random walk, and the gradient is
// how often that takes each arc. Walking it conserves probability whatever the rounding, which
// exp(forward + score + backward - total) does not once scores are huge.
#include <algorithm>
#include <cmath>

#include "core/host_copies.h"
#include "fsa/best_paths.h"
#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {
namespace {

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

/// The random walk whose steps have the pushed scores.
class Walk {
 public:
  Walk(const Graph& graph, const PathSums& sums, Buffer<double> pushed, const Task& task)
      : graph_(graph),
        sums_(sums),
        task_(task),
        arcs_(std::move(pushed)),
        visits_(task.budget(), "the gradient", graph.num_states, 0),
        cycles_(graph, sums.components(), ArcScores(arcs_), Semiring::log, Direction::forward,
                task) {}

  /// How often it is expected to take each arc.
  Buffer<double> expected_counts() && {
    const Components& components = sums_.components();
    visits_[0] = 1;
    for (State component = 0; component < components.count(); ++component) {
      if (components.is_cyclic[component] != 0) go_round(component);
      components.for_states_in_any_order(component, [&](State state) { leave(state); });
    }
    return std::move(arcs_);
  }

 private:
  std::span<double> arcs_of(State state) {
    return {arcs_.data() + graph_.begin(state), arcs_.data() + graph_.end(state)};
  }

  /// Turns the entries into a component's states into all of their visits.
  void go_round(State component) {
    const Components& components = sums_.components();
    if (!sums_.is_useful(components.states_of(component)[0])) return;
    components.for_states_in_any_order(component, [&](State state) {
      double sum = 0;
      for (const double score : arcs_of(state)) sum += exp_nonpositive(score);
      const double rounding = std::log(sum);
      for (double& score : arcs_of(state)) score -= rounding;
      visits_[state] = std::log(visits_[state]);
    });
    const State divergent = cycles_.follow(component, visits_);
    if (divergent != kNoState) {
      task_.fail("the scores around state ", divergent,
                 " are too far apart for float64 to give a gradient; shut an arc with -inf, not "
                 "with a huge score");
    }
    components.for_states_in_any_order(
        component, [&](State state) { visits_[state] = std::exp(visits_[state]); });
  }

  /// Shares a state's visits among its arcs, and passes on those that leave its component.
  void leave(State state) {
    double sum = 0;
    for (double& arc : arcs_of(state)) {
      arc = exp_nonpositive(arc);
      sum += arc;
    }
    const double scale = sum > 0 ? visits_[state] / sum : 0;
    const Buffer<State>& component_of = sums_.components().of_state;
    for (std::int64_t arc = graph_.begin(state); arc < graph_.end(state); ++arc) {
      const State next = graph_.arcs[arc].destination;
      arcs_[arc] *= scale;
      if (component_of[next] != component_of[state]) visits_[next] += arcs_[arc];
    }
    task_.advance(10 * (1 + std::ssize(arcs_of(state))));
  }

  const Graph& graph_;
  const PathSums& sums_;
  const Task& task_;
  Buffer<double> arcs_;  ///< each arc's score, and then its count
  Buffer<double> visits_;
  Cycles cycles_;
};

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
        Walk(graph, sums, sums.pushed(distances, rescored.scores()), task).expected_counts();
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
  check_beside(call, name, array.device, a);
  if (!is_floating(array.dtype)) {
    call.fail<TypeError>(name, " is ", name_of(array.dtype), ", but must be of a floating type");
  }
  if (array.size() != a.num_arcs()) {
    call.fail(name, " has ", array.size(), " elements, but there are ", a.num_arcs(), " arcs");
  }
}

/// Whatever is on a GPU is copied.
std::vector<double> totals_on_host(const Call& call, const Fsa& a, const TotalScoreOptions& given) {
  TotalScoreOptions options = given;
  HostCopies copies;
  if (given.scores) options.scores = copies.of(*given.scores, call.context().stream);
  const bool is_gradient_on_gpu = given.gradient && given.gradient->device.is_cuda();
  std::vector<double> gradient(is_gradient_on_gpu ? a.num_arcs() : 0);
  if (is_gradient_on_gpu) options.gradient = gradient;
  std::vector<double> totals(a.size());
  for_each_graph(call, a, [&](std::int64_t member, const Graph& graph, const Task& task) {
    totals[member] = total_of(graph, options, task);
  });
  if (is_gradient_on_gpu) gpu::automata::store(call, gradient, *given.gradient);
  return totals;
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
    call.check_output("gradient", *gradient, gradient->shape, gradient->dtype, gradient->device);
  }
  if (a.device().is_cuda()) {
    if (auto totals = gpu::automata::total_score(call, a, options)) return std::move(*totals);
  }
  return totals_on_host(call, a, options);
}

}  // namespace pathsum
