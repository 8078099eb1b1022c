#include "fsa/epsilon_closure.h"

#include <algorithm>
#include <functional>

namespace pathsum::detail {
namespace {

constexpr const char* kClosure = "the epsilon closure";

Draft silent_part(const Graph& graph, const Buffer<std::uint8_t>& is_useful, const Task& task) {
  Draft draft(task, false, graph.epsilon, Tracing::one);
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    const Arc& arc = graph.arcs[index];
    if (!is_silent(graph, index) || is_useful[arc.destination] == 0) continue;
    if (arc.score == kImpossible) continue;
    draft.add(arc, arc.label);
    draft.origins.add(index);
  }
  draft.finish(graph.final_state(), task);
  return draft;
}

}  // namespace

SilentArcs::SilentArcs(const Graph& whole, const Buffer<std::uint8_t>& is_useful, const Task& task)
    : draft(silent_part(whole, is_useful, task)), graph(draft.graph()), components(graph, task) {}

EpsilonClosure::EpsilonClosure(const SilentArcs& silent, Semiring semiring, const Task& task)
    : silent_(silent),
      semiring_(semiring),
      task_(task),
      cycles_(silent.graph, silent.components, ArcScores(silent.graph), semiring,
              Direction::forward, task),
      scores_(task.budget(), kClosure, silent.graph.num_states, kNoPath),
      parents_(task.budget(), kClosure, silent.graph.num_states, kNoState),
      best_arcs_(task.budget(), kClosure, silent.graph.num_states, kNoArc),
      states_(task.budget(), kClosure),
      pending_(task.budget(), kClosure) {}

std::span<const State> EpsilonClosure::find(State source) {
  for (const State state : states_) {
    scores_[state] = kNoPath;
    parents_[state] = kNoState;
    best_arcs_[state] = kNoArc;
  }
  states_.clear();
  states_.push_back(source);
  scores_[source] = 0;
  pending_.push_back(silent_.components.of_state[source]);
  const std::span<State> parents = semiring_ == Semiring::tropical ? parents_ : std::span<State>();
  for (State done = kNoState; !pending_.empty();) {
    std::ranges::pop_heap(pending_, std::greater());
    const State component = pending_.back();
    pending_.pop_back();
    if (component == std::exchange(done, component)) continue;
    const State divergent = cycles_.follow(component, scores_, parents);
    if (divergent != kNoState) fail_to_converge(task_, semiring_, divergent, "epsilon cycles");
    for (const State state : silent_.components.states_of(component)) {
      if (state != source) states_.push_back(state);
      pass_on(state);
    }
  }
  return states_;
}

void EpsilonClosure::pass_on(State state) {
  const Graph& graph = silent_.graph;
  const Buffer<State>& component_of = silent_.components.of_state;
  for (std::int64_t index = graph.begin(state); index < graph.end(state); ++index) {
    const Arc& arc = graph.arcs[index];
    const State next = arc.destination;
    if (component_of[next] != component_of[state]) {
      if (scores_[next] == kNoPath) {
        pending_.push_back(component_of[next]);
        std::ranges::push_heap(pending_, std::greater());
      }
      const double score = scores_[state] + arc.score;
      if (score > scores_[next]) parents_[next] = state;
      scores_[next] = plus(semiring_, scores_[next], score);
    }
    std::int64_t& best = best_arcs_[next];
    if (parents_[next] == state && (best == kNoArc || graph.arcs[best].source != state ||
                                    arc.score > graph.arcs[best].score)) {
      best = index;
    }
  }
  task_.advance(10 * (1 + std::ssize(graph.arcs_of(state))));
}

void EpsilonClosure::append_best_path(State state, Buffer<std::int64_t>& arcs) const {
  const std::int64_t first = arcs.size();
  for (; parents_[state] != kNoState; state = parents_[state]) {
    arcs.append(silent_.draft.origins.of(best_arcs_[state]));
  }
  std::reverse(arcs.begin() + first, arcs.end());
  task_.advance(4 * (arcs.size() - first));
}

}  // namespace pathsum::detail
