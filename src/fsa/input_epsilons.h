// Following the arcs that read nothing, whatever they write, from a whole subset at once.
//
// A heap takes their components in order, so a closure costs time in proportion to what it holds.
#pragma once

#include <exception>

#include "fsa/cycles.h"
#include "fsa/subset.h"

namespace pathsum::detail {

/// Thrown when the sum over a state's epsilon cycles has no limit.
struct DivergentCycles : std::exception {
  State state;

  explicit DivergentCycles(State at) : state(at) {}
};

class InputEpsilons {
 public:
  /// The graph must be trim. The strings and the task must outlive this.
  InputEpsilons(const Graph& graph, Semiring semiring, LabelStrings& strings, const Task& task);
  InputEpsilons(const InputEpsilons&) = delete;
  InputEpsilons& operator=(const InputEpsilons&) = delete;

  /// Each state once, in no order, until the next call. May throw a Clash or DivergentCycles.
  Subset closure_of(Subset subset);

  /// Moves on while the state's only arc is an epsilon. The many states that end a word and return
  /// to the start then make one subset between them.
  Member past_chain(Member member);

 private:
  static constexpr LabelString kUnreached = std::numeric_limits<LabelString>::min();

  /// Along a chain, as far as it writes nothing.
  struct Shortcut {
    State end;
    double score;
  };

  bool is_in_chain(State state) const {
    return graph_.arcs_of(state).size() == 1 && whole_.arcs_of(state).size() == 1;
  }
  void find_shortcuts();
  State component_of(const Member& member) const { return components_.of_state[member.state]; }
  auto is_later() const {
    return [this](const Member& a, const Member& b) { return component_of(a) > component_of(b); };
  }
  Member take_next();
  void close_cycles(const Member& first);
  void enter_component(const Member& first);

  const Graph whole_;
  const Semiring semiring_;
  LabelStrings& strings_;
  const Task& task_;
  const Draft epsilons_;
  const Graph graph_;
  const Components components_;
  Cycles cycles_;
  Buffer<Member> closed_;
  Buffer<Member> pending_;
  /// For each state, while its cyclic component is being closed.
  Buffer<double> scores_;
  Buffer<LabelString> delays_;
  /// For each state, once a long chain has been met, since many arcs may lead into it.
  Buffer<Shortcut> shortcuts_;
};

}  // namespace pathsum::detail
