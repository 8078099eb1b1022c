#include "fsa/distance.h"

#include <algorithm>
#include <cmath>

#include "fsa/connect.h"

namespace pathsum::detail {
namespace {

constexpr const char* kDistances = "the states' distances";

}  // namespace

double sum_of_arcs(const Graph& graph, State state, Semiring semiring, ArcScores arc_scores,
                   const Buffer<double>& distances) {
  const auto term = [&](std::int64_t arc) {
    return arc_scores[arc] + distances[graph.arcs[arc].destination];
  };
  const std::int64_t begin = graph.begin(state);
  const std::int64_t end = graph.end(state);
  double best = kNoPath;
  for (std::int64_t arc = begin; arc < end; ++arc) best = std::max(best, term(arc));
  if (semiring == Semiring::tropical || best == kNoPath || end - begin == 1) return best;
  double sum = 0;
  for (std::int64_t arc = begin; arc < end; ++arc) sum += exp_nonpositive(term(arc) - best);
  return best + std::log(sum);
}

Buffer<double> Distances::or_fail(const Task& task) && {
  if (diverges()) fail_to_converge(task, semiring, divergent);
  return std::move(scores);
}

PathSums::PathSums(const Graph& graph, const Task& task)
    : graph_(graph),
      task_(task),
      is_useful_(useful_states(graph, task)),
      components_(graph, task) {}

Distances PathSums::forward(Semiring semiring, ArcScores arc_scores) const {
  Distances found{semiring, task_.buffer<double>(kDistances, graph_.num_states, kNoPath)};
  if (graph_.is_empty() || !is_useful(0)) return found;
  Buffer<double>& scores = found.scores;
  scores[0] = 0;
  Cycles cycles(graph_, components_, arc_scores, semiring, Direction::forward, task_);
  for (State component = 0; component < components_.count() && !found.diverges(); ++component) {
    found.divergent = cycles.follow(component, scores);
    components_.for_states_in_any_order(component, [&](State state) {
      for (std::int64_t arc = graph_.begin(state); arc < graph_.end(state); ++arc) {
        const State next = graph_.arcs[arc].destination;
        if (components_.of_state[next] == component || !is_useful(next)) continue;
        scores[next] = plus(semiring, scores[next], scores[state] + arc_scores[arc]);
      }
      task_.advance(10 * (1 + std::ssize(graph_.arcs_of(state))));
    });
  }
  return found;
}

Distances PathSums::backward(Semiring semiring, ArcScores arc_scores) const {
  Distances found{semiring, task_.buffer<double>(kDistances, graph_.num_states, kNoPath)};
  Buffer<double>& scores = found.scores;
  Cycles cycles(graph_, components_, arc_scores, semiring, Direction::backward, task_);
  // Held back until a component has them all, so that they count only the arcs that leave it.
  auto exits = task_.buffer<double>(kDistances);
  const auto exit_of = [&](State state) {
    task_.advance(10 * (1 + std::ssize(graph_.arcs_of(state))));
    if (state == graph_.final_state()) return 0.0;
    return sum_of_arcs(graph_, state, semiring, arc_scores, scores);
  };
  for (State component = components_.count() - 1; component >= 0; --component) {
    const std::span<const State> states = components_.states_of(component);
    if (!is_useful(states[0])) continue;
    if (states.size() == 1) {
      scores[states[0]] = exit_of(states[0]);
    } else {
      exits.clear();
      components_.for_states_in_any_order(component,
                                          [&](State state) { exits.push_back(exit_of(state)); });
      const double* exit = exits.begin();
      components_.for_states_in_any_order(component, [&](State state) { scores[state] = *exit++; });
    }
    found.divergent = cycles.follow(component, scores);
    if (found.diverges()) break;
  }
  return found;
}

Buffer<double> PathSums::pushed(const Buffer<double>& backward_distances,
                                ArcScores arc_scores) const {
  auto scores = task_.buffer<double>("the pushed scores", graph_.num_arcs, kNoPath);
  for (std::int64_t index = 0; index < graph_.num_arcs; ++index) {
    const Arc& arc = graph_.arcs[index];
    if (!is_useful(arc.source)) continue;
    scores[index] = pushed_score(arc_scores[index], backward_distances[arc.destination],
                                 backward_distances[arc.source]);
    task_.advance(3);
  }
  return scores;
}

}  // namespace pathsum::detail
