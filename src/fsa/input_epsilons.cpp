#include "fsa/input_epsilons.h"

#include <algorithm>

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "the epsilon closure";

Draft epsilon_part(const Graph& graph, const Task& task) {
  Draft draft(task, graph.is_transducer, graph.epsilon);
  for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
    if (graph.arcs[arc].label == graph.epsilon) draft.add(graph.arcs[arc], graph.output(arc));
  }
  draft.finish(graph.final_state(), task);
  return draft;
}

}  // namespace

InputEpsilons::InputEpsilons(const Graph& graph, Semiring semiring, LabelStrings& strings,
                             const Task& task)
    : whole_(graph),
      semiring_(semiring),
      strings_(strings),
      task_(task),
      epsilons_(epsilon_part(graph, task)),
      graph_(epsilons_.graph()),
      components_(graph_, task),
      cycles_(graph_, components_, ArcScores(graph_), semiring, Direction::forward, task),
      closed_(task.buffer<Member>(kWhat)),
      pending_(task.buffer<Member>(kWhat)) {
  if (std::ranges::find(components_.is_cyclic, 1) == components_.is_cyclic.end()) return;
  scores_ = task.buffer<double>(kWhat, graph.num_states, kNoPath);
  delays_ = task.buffer<LabelString>(kWhat, graph.num_states, kUnreached);
}

Member InputEpsilons::past_chain(Member member) {
  constexpr std::int64_t kLongChain = 32;
  for (std::int64_t steps = 0; is_in_chain(member.state); ++steps) {
    if (steps == kLongChain && shortcuts_.empty()) find_shortcuts();
    member = moved(member, graph_, graph_.begin(member.state), strings_);
    if (!shortcuts_.empty()) {
      member.residual += shortcuts_[member.state].score;
      member.state = shortcuts_[member.state].end;
    }
    task_.advance(10);
  }
  return member;
}

void InputEpsilons::find_shortcuts() {
  shortcuts_ = task_.buffer<Shortcut>(kWhat, graph_.num_states);
  for (State state = 0; state < graph_.num_states; ++state) shortcuts_[state].end = state;
  for (std::int64_t at = components_.states.size() - 1; at >= 0; --at) {
    const State state = components_.states[at];
    task_.advance(10);
    if (!is_in_chain(state) || graph_.output(graph_.begin(state)) != graph_.epsilon) continue;
    const Arc& arc = graph_.arcs_of(state).front();
    const Shortcut rest = shortcuts_[arc.destination];
    shortcuts_[state] = {rest.end, arc.score + rest.score};
  }
}

Member InputEpsilons::take_next() {
  std::ranges::pop_heap(pending_, is_later());
  const Member next = pending_.back();
  pending_.pop_back();
  return next;
}

Subset InputEpsilons::closure_of(Subset subset) {
  closed_.clear();
  pending_.clear();
  pending_.append(subset);
  std::ranges::make_heap(pending_, is_later());
  while (!pending_.empty()) {
    const std::int64_t begin = closed_.size();
    Member first = take_next();
    const State component = component_of(first);
    if (components_.is_cyclic[component] != 0) {
      close_cycles(first);
    } else {
      while (!pending_.empty() && pending_[0].state == first.state) {
        merge(first, take_next(), graph_.epsilon, semiring_);
      }
      closed_.push_back(first);
    }
    for (const Member& from : std::span(closed_.begin() + begin, closed_.end())) {
      for (std::int64_t arc = graph_.begin(from.state); arc < graph_.end(from.state); ++arc) {
        if (components_.of_state[graph_.arcs[arc].destination] == component) continue;
        pending_.push_back(moved(from, graph_, arc, strings_));
        std::ranges::push_heap(pending_, is_later());
        task_.advance(30);
      }
    }
  }
  return closed_;
}

/// Appends the states of a cyclic component to `closed_`, and puts what enters each in `scores_`.
/// A cycle that writes anything is a Clash.
void InputEpsilons::enter_component(const Member& first) {
  const std::int64_t begin = closed_.size();
  const auto forget = [&] {
    for (std::int64_t at = begin; at < closed_.size(); ++at)
      delays_[closed_[at].state] = kUnreached;
  };
  const auto reach = [&](const Member& member) {
    const Member known{member.state, delays_[member.state], 0};
    if (known.delayed == kUnreached) {
      delays_[member.state] = member.delayed;
      closed_.push_back(member);
    } else if (known.delayed != member.delayed) {
      forget();  // the error's example is found by another closure
      throw Clash(graph_.epsilon, known, member);
    }
  };
  reach(first);
  for (std::int64_t at = begin; at < closed_.size(); ++at) {
    const Member from = closed_[at];
    scores_[from.state] = kNoPath;
    for (std::int64_t arc = graph_.begin(from.state); arc < graph_.end(from.state); ++arc) {
      if (components_.of_state[graph_.arcs[arc].destination] != component_of(first)) continue;
      reach(moved(from, graph_, arc, strings_));
      task_.advance(10);
    }
  }
  scores_[first.state] = first.residual;
  while (!pending_.empty() && component_of(pending_[0]) == component_of(first)) {
    const Member entering = take_next();
    reach(entering);
    scores_[entering.state] = plus(semiring_, scores_[entering.state], entering.residual);
  }
  forget();
}

void InputEpsilons::close_cycles(const Member& first) {
  const std::int64_t begin = closed_.size();
  enter_component(first);
  const State divergent = cycles_.follow(component_of(first), scores_);
  if (divergent != kNoState) throw DivergentCycles(divergent);
  for (std::int64_t at = begin; at < closed_.size(); ++at) {
    closed_[at].residual = scores_[closed_[at].state];
  }
}

}  // namespace pathsum::detail
