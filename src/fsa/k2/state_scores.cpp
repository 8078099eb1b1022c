#include "fsa/k2/state_scores.h"

#include <algorithm>
#include <cmath>

#include "core/exp.h"
#include "fsa/distance.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kSums = "the states' scores";

/// One graph's sums. Without cycles each takes a single pass, with one exponential for an arc.
class Sums {
 public:
  /// `scores`, if given, stand for the whole batch's.
  Sums(const Graph& graph, Semiring semiring, const Task& task, const float* scores = nullptr)
      : graph_(graph), semiring_(semiring), task_(task) {
    if (scores != nullptr) {
      rescored_ = task.buffer<Arc>(kSums);
      rescored_.append({graph.arcs, graph.arcs + graph.num_arcs});
      for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
        rescored_[arc].score = scores[graph.first_arc + arc];
      }
      graph_.arcs = rescored_.data();
    }
    bool is_in_order = true;
    for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
      const Arc& arc = graph_.arcs[index];
      checked_score(task.call(), graph.first_arc + index, arc.score);
      is_in_order &= arc.destination > arc.source;
    }
    if (is_in_order) return;
    components_.emplace(graph_, task);
    is_cyclic_ = std::ranges::count(components_->is_cyclic, 1) > 0;
  }

  Buffer<double> along(Direction direction) const {
    const bool is_forward = direction == Direction::forward;
    if (!is_cyclic_) return is_forward ? forward() : backward();
    const PathSums sums(graph_, task_);
    const ArcScores scores(graph_);
    return (is_forward ? sums.forward(semiring_, scores) : sums.backward(semiring_, scores))
        .or_fail(task_);
  }

  /// Adds to the arcs' gradient, given that of the states, which it uses up.
  void add_gradient(Direction direction, const Buffer<double>& sums, Buffer<double>& of_states,
                    float* of_arcs) const {
    if (is_cyclic_) {
      task_.fail("the graph has a cycle, so only get_tot_scores has a gradient");
    }
    const bool is_forward = direction == Direction::forward;
    in_order(!is_forward, [&](State state) {
      for (std::int64_t index = graph_.end(state) - 1; index >= graph_.begin(state); --index) {
        const Arc& arc = graph_.arcs[index];
        const State from = is_forward ? arc.source : arc.destination;
        const State to = is_forward ? arc.destination : arc.source;
        const double term = sums[from] + arc.score;
        if (of_states[to] == 0 || term == kNoPath) continue;
        double share = of_states[to];
        if (semiring_ == Semiring::log) {
          share *= exp_nonpositive(std::min(term - sums[to], 0.0));
        } else if (term == sums[to]) {
          of_states[to] = 0;
        } else {
          continue;
        }
        of_states[from] += share;
        of_arcs[index] += static_cast<float>(share);
      }
    });
  }

 private:
  template <class Action>
  void in_order(bool rising, Action action) const {
    for (State step = 0; step < graph_.num_states; ++step) {
      const State place = rising ? step : graph_.final_state() - step;
      const State state = components_ ? components_->states[place] : place;
      action(state);
      task_.advance(10 * (1 + graph_.end(state) - graph_.begin(state)));
    }
  }

  /// A sum so far is `best`, times `mass` in the log semiring.
  PATHSUM_INLINE static void add_term(double term, double& best, double& mass) {
    if (term == kNoPath) return;
    const double ratio = exp_nonpositive(-std::abs(term - best));
    mass = term > best ? mass * ratio + 1 : mass + ratio;
    best = std::max(term, best);
  }
  static double settled(double best, double mass) {
    return mass > 1 ? best + std::log(mass) : best;
  }

  Buffer<double> forward() const {
    const bool is_log = semiring_ == Semiring::log;
    auto sums = task_.buffer<double>(kSums, graph_.num_states, kNoPath);
    auto masses = task_.buffer<double>(kSums, is_log ? graph_.num_states : 0);
    if (!graph_.is_empty()) sums[0] = 0;
    in_order(true, [&](State state) {
      const double sum = sums[state] = is_log ? settled(sums[state], masses[state]) : sums[state];
      for (const Arc& arc : graph_.arcs_of(state)) {
        double& best = sums[arc.destination];
        if (is_log) {
          add_term(sum + arc.score, best, masses[arc.destination]);
        } else {
          best = std::max(best, sum + arc.score);
        }
      }
    });
    return sums;
  }

  Buffer<double> backward() const {
    auto sums = task_.buffer<double>(kSums, graph_.num_states, kNoPath);
    in_order(false, [&](State state) {
      sums[state] = state == graph_.final_state()
                        ? 0
                        : sum_of_arcs(graph_, state, semiring_, ArcScores(graph_), sums);
    });
    return sums;
  }

  Graph graph_;
  Semiring semiring_;
  const Task& task_;
  Buffer<Arc> rescored_;
  std::optional<Components> components_;  ///< unless the states' numbers are an order
  bool is_cyclic_ = false;
};

/// A result of `size` floats or doubles, which `write(graph, put)` gives in order.
template <class Write>
Columns reals_of(const Fsa& a, std::int64_t size, bool is_double, const Task& task, Write write) {
  const auto as = [&]<class T>(T) -> Columns {
    auto results = task.buffer<T>(kSums);
    results.reserve(size);
    for_graphs(a, [&](const Graph& graph) {
      write(graph, [&](double value) { results.push_back(static_cast<T>(value)); });
    });
    return {Column::of(std::move(results))};
  };
  return is_double ? as(double{}) : as(float{});
}

/// For each arc, the chance that its source takes it or an earlier arc.
Buffer<double> cumulative_chances(const Graph& graph, const Buffer<double>& sums,
                                  const Task& task) {
  auto chances = task.buffer<double>(kSums, graph.num_arcs);
  for (State state = 0; state < graph.final_state(); ++state) {
    if (sums[state] == kNoPath) continue;
    double total = 0;
    for (std::int64_t index = graph.begin(state); index < graph.end(state); ++index) {
      const Arc& arc = graph.arcs[index];
      total += exp_nonpositive(pushed_score(arc.score, sums[arc.destination], sums[state]));
      chances[index] = total;
    }
    for (std::int64_t arc = graph.begin(state); arc < graph.end(state); ++arc)
      chances[arc] /= total;
  }
  return chances;
}

}  // namespace

Columns state_scores(const Fsa& a, Direction direction, SumOptions options, const Task& task) {
  return reals_of(a, a.num_states(), options.is_double, task, [&](const Graph& graph, auto put) {
    for (const double sum : Sums(graph, options.semiring, task).along(direction)) put(sum);
  });
}

Columns arc_posteriors(const Fsa& a, SumOptions options, const Task& task) {
  return reals_of(a, a.num_arcs(), options.is_double, task, [&](const Graph& graph, auto put) {
    const Sums sums(graph, options.semiring, task);
    const Buffer<double> before = sums.along(Direction::forward);
    const Buffer<double> after = sums.along(Direction::backward);
    for (const Arc& arc : std::span(graph.arcs, graph.num_arcs)) {
      const double through = before[arc.source] + arc.score + after[arc.destination];
      put(through == kNoPath ? kNoPath : through - after[0]);
    }
  });
}

Columns state_scores_gradient(const Fsa& a, Direction direction, Semiring semiring,
                              const float* scores, const Vector& upstream, const Task& task) {
  auto gradient = task.buffer<float>(kSums, a.num_arcs());
  std::int64_t state = 0;
  for_graphs(a, [&](const Graph& graph) {
    auto of_states = task.buffer<double>(kSums, graph.num_states);
    for (double& value : of_states) value = load_real(upstream, state++);
    const Sums sums(graph, semiring, task, scores);
    sums.add_gradient(direction, sums.along(direction), of_states,
                      gradient.data() + graph.first_arc);
  });
  return {Column::of(std::move(gradient))};
}

Columns arc_posteriors_gradient(const Fsa& a, Semiring semiring, const float* scores,
                                const Vector& upstream, const Task& task) {
  auto gradient = task.buffer<float>(kSums, a.num_arcs());
  for_graphs(a, [&](const Graph& graph) {
    const Sums sums(graph, semiring, task, scores);
    const Buffer<double> before = sums.along(Direction::forward);
    const Buffer<double> after = sums.along(Direction::backward);
    auto of_before = task.buffer<double>(kSums, graph.num_states);
    auto of_after = task.buffer<double>(kSums, graph.num_states);
    float* of_arcs = gradient.data() + graph.first_arc;
    for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
      const Arc& arc = graph.arcs[index];
      const std::int64_t place = graph.first_arc + index;
      if (before[arc.source] + scores[place] + after[arc.destination] == kNoPath) continue;
      const double value = load_real(upstream, place);
      of_arcs[index] = static_cast<float>(value);
      of_before[arc.source] += value;
      of_after[arc.destination] += value;
      of_before.back() -= value;
    }
    sums.add_gradient(Direction::forward, before, of_before, of_arcs);
    sums.add_gradient(Direction::backward, after, of_after, of_arcs);
  });
  return {Column::of(std::move(gradient))};
}

Columns spaced_paths(const Fsa& a, Index count, const Task& task) {
  constexpr const char* kPaths = "the paths";
  auto member_splits = task.buffer<Index>(kPaths, 1);
  auto path_splits = task.buffer<Index>(kPaths, 1);
  auto arcs = task.buffer<Index>(kPaths);
  for_graphs(a, [&](const Graph& graph) {
    const Buffer<double> sums = Sums(graph, Semiring::log, task).along(Direction::backward);
    const bool has_paths = !graph.is_empty() && sums[0] != kNoPath;
    const Buffer<double> chances = cumulative_chances(graph, sums, task);
    for (Index path = 0; has_paths && path < count; ++path) {
      double quantile = (path + 0.5) / count;
      for (State state = 0; state != graph.final_state();) {
        const double* first = chances.data() + graph.begin(state);
        const double* taken =
            std::upper_bound(first, chances.data() + graph.end(state) - 1, quantile);
        const double below = taken == first ? 0 : taken[-1];
        // Kept off both ends, where a path with no digits left would stay, even round a cycle.
        constexpr double kMargin = 0x1.3579bdf13579p-40;
        quantile = std::clamp((quantile - below) / (*taken - below), kMargin, 1 - kMargin);
        const std::int64_t arc = taken - chances.data();
        arcs.push_back(static_cast<Index>(graph.first_arc + arc));
        state = graph.arcs[arc].destination;
        task.advance(20);
      }
      path_splits.push_back(checked_index(arcs.size(), task));
    }
    member_splits.push_back(checked_index(path_splits.size() - 1, task));
  });
  return {Column::of(std::move(member_splits)), Column::of(std::move(path_splits)),
          Column::of(std::move(arcs))};
}

}  // namespace pathsum::detail::k2
