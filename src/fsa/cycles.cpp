#include "fsa/cycles.h"

#include <algorithm>
#include <numeric>

namespace pathsum::detail {

Cycles::Cycles(const Graph& graph, const Components& components, ArcScores arc_scores,
               Semiring semiring, Direction direction, const Task& task)
    : graph_(graph),
      components_(components),
      arc_scores_(arc_scores),
      semiring_(semiring),
      direction_(direction),
      task_(task),
      states_(task.budget(), kCycleSums),
      numbers_(task.budget(), kCycleSums),
      scores_(task.budget(), kCycleSums),
      links_{{task.budget(), kCycleSums}, {task.budget(), kCycleSums}, arc_scores.rounding()},
      tropical_(task),
      log_(task) {}

State Cycles::solve(State component, std::span<double> scores, std::span<State> parents) {
  states_.clear();
  states_.append(components_.states_of(component));
  if (direction_ == Direction::backward) std::ranges::reverse(states_);
  scores_.clear();
  for (const State state : states_) scores_.push_back(scores[state]);
  if (std::ranges::max(scores_) == kNoPath) return kNoState;

  gather_links(component);
  const State divergent = semiring_ == Semiring::tropical ? tropical_.solve(links_, scores_)
                                                          : log_.solve(links_, scores_);
  if (divergent != kNoState) return states_[divergent];
  for (State number = 0; number < states_.size(); ++number) {
    scores[states_[number]] = scores_[number];
    if (!parents.empty() && tropical_.parent(number) != kNoState) {
      parents[states_[number]] = states_[tropical_.parent(number)];
    }
  }
  return kNoState;
}

void Cycles::gather_links(State component) {
  numbers_.resize(graph_.num_states);
  for (State number = 0; number < states_.size(); ++number) numbers_[states_[number]] = number;
  // The tropical solver gives along its links, and the other takes.
  const bool is_by_source = (semiring_ == Semiring::tropical) == (direction_ == Direction::forward);
  // A large component's arcs are read in their own order, which is far kinder to the cache.
  const bool is_large = 8 * states_.size() > graph_.num_states;
  const auto for_links = [&](auto action) {
    for (State at = 0; at < (is_large ? graph_.num_states : states_.size()); ++at) {
      const State state = is_large ? at : states_[at];
      if (components_.of_state[state] != component) continue;
      for (std::int64_t arc = graph_.begin(state); arc < graph_.end(state); ++arc) {
        const State destination = graph_.arcs[arc].destination;
        if (components_.of_state[destination] != component || arc_scores_[arc] == kNoPath) continue;
        action(numbers_[is_by_source ? state : destination],
               Link{numbers_[is_by_source ? destination : state], arc_scores_[arc]});
      }
      task_.advance(5 * std::ssize(graph_.arcs_of(state)));
    }
  };
  Buffer<std::int64_t>& offsets = links_.offsets;
  offsets.clear();
  offsets.resize(states_.size() + 1);
  for_links([&](State owner, const Link&) { ++offsets[owner]; });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  links_.all.resize_uninitialised(offsets.back());
  for_links([&](State owner, const Link& link) { links_.all[--offsets[owner]] = link; });
}

void fail_to_converge(const Task& task, Semiring semiring, State state, const char* cycles) {
  task.fail("the sum over paths diverges: ", semiring == Semiring::tropical ? "one of " : "",
            "the ", cycles, " through state ", state,
            semiring == Semiring::tropical
                ? " has a positive score, so no path is the best; lower its scores"
                : " add up to a probability of 1 or more; lower their scores, or use the tropical "
                  "semiring");
}

}  // namespace pathsum::detail
