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
      links_(task.budget()),
      tropical_(task),
      log_(task) {
  links_.rounding = arc_scores.rounding();
}

State Cycles::solve(State component, std::span<double> scores, std::span<State> parents) {
  states_.clear();
  components_.for_states_in_any_order(component, [&](State state) { states_.push_back(state); });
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
  Buffer<State>& order = links_.flow_order;
  order.clear();
  for (const State state : components_.states_of(component)) order.push_back(numbers_[state]);
  if (direction_ == Direction::backward) std::ranges::reverse(order);

  // The tropical solver gives along its links, and the other takes.
  const bool is_by_source = (semiring_ == Semiring::tropical) == (direction_ == Direction::forward);
  const auto for_links = [&](auto action) {
    for (const State state : states_) {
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
