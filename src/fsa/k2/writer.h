// Writing a batch of automata in k2's layout, state after state.
#pragma once

#include <array>
#include <cstdint>

#include "fsa/k2/rows.h"
#include "fsa/operation.h"

namespace pathsum::detail::k2 {

/// To k2, label 0 is epsilon, or the blank.
inline constexpr Label kZero = 0;

/// Automata, and the arrays that go with them. Each function says what those are.
struct Made {
  Fsa fsa;
  Columns columns;
};

/// Where arcs are written in place, and arc maps in 32 bits, a result takes no more than its size.
class Writer {
 public:
  /// It starts with so many empty columns.
  Writer(const Task& task, int columns)
      : task_(task),
        arcs_(task.buffer<Arc>(kResult)),
        arc_offsets_(task.buffer<std::int64_t>(kResult, 1)),
        state_offsets_(task.buffer<std::int64_t>(kResult, 1)) {
    for (int column = 0; column < columns; ++column) {
      columns_.push_back(task.buffer<Index>("the arc map"));
    }
  }

  /// Refuses at once what could never fit.
  void reserve(std::int64_t arcs, std::int64_t states) {
    arcs_.reserve(checked_index(arcs, task_));
    arc_offsets_.reserve(states + 1);
    for (Buffer<Index>& column : columns_) column.reserve(arcs);
  }

  Buffer<Index>& column(int index) { return columns_[index]; }
  /// The one being written, as its automaton numbers it.
  State state() const { return state_; }

  /// An arc from `state()`.
  PATHSUM_INLINE void add(State destination, Label label, float score) {
    arcs_.push_back({state_, destination, label, score});
  }
  /// The same, with its entry in the first column.
  PATHSUM_INLINE void add(State destination, Label label, float score, std::int64_t entry) {
    add(destination, label, score);
    columns_[0].push_back(static_cast<Index>(entry));
  }

  PATHSUM_INLINE void end_state() {
    task_.advance(5 * (1 + arcs_.size() - arc_offsets_.back()));
    arc_offsets_.push_back(arcs_.size());
    ++state_;
  }

  /// Adds the last state, unless there is no other.
  void end_automaton() {
    if (state_ > 0) end_state();
    state_offsets_.push_back(checked_index(arc_offsets_.size() - 1, task_));
    state_ = 0;
  }

  /// A whole copy, with no entries in the columns.
  void add_automaton(const Graph& graph) {
    const std::int64_t first = arc_offsets_.size();
    arc_offsets_.resize_uninitialised(first + graph.num_states);
    for (State state = 0; state < graph.num_states; ++state) {
      arc_offsets_[first + state] = arcs_.size() + graph.end(state);
    }
    arcs_.append({graph.arcs, graph.arcs + graph.num_arcs});
    task_.advance(graph.num_arcs);
    end_automaton();
  }

  /// For an automaton whose size was not known: points its final arcs at the last state.
  void end_automaton_and_aim() {
    for (std::int64_t arc = arc_offsets_[state_offsets_.back()]; arc < arcs_.size(); ++arc) {
      if (arcs_[arc].label == kFinal) arcs_[arc].destination = state_;
    }
    end_automaton();
  }

  Made finish(bool is_batch) && {
    checked_index(arcs_.size(), task_);
    Made made{
        frozen(std::move(arcs_), std::move(state_offsets_), std::move(arc_offsets_), is_batch), {}};
    for (Buffer<Index>& column : columns_) {
      checked_index(column.size(), task_);
      made.columns.push_back(Column::of(std::move(column)));
    }
    return made;
  }

  static Fsa frozen(Buffer<Arc>&& arcs, Buffer<std::int64_t>&& state_offsets,
                    Buffer<std::int64_t>&& arc_offsets, bool is_batch) {
    const Frozen<Arc> own_arcs = std::move(arcs).freeze();
    const Frozen<std::int64_t> states = std::move(state_offsets).freeze();
    const Frozen<std::int64_t> starts = std::move(arc_offsets).freeze();
    const std::array owners{own_arcs.owner, states.owner, starts.owner};
    return FsaAccess::trust({.arcs = own_arcs.items,
                             .state_offsets = states.items,
                             .arc_offsets = starts.items,
                             .is_batch = is_batch,
                             .epsilon = kZero},
                            std::make_shared<decltype(owners)>(owners));
  }

 private:
  static constexpr const char* kResult = "the result";

  const Task& task_;
  Buffer<Arc> arcs_;
  Buffer<std::int64_t> arc_offsets_;
  Buffer<std::int64_t> state_offsets_;
  std::vector<Buffer<Index>> columns_;
  State state_ = 0;
};

/// Calls `action(graph)` for each automaton of `a`, which is on the host.
template <class Action>
void for_graphs(const Fsa& a, Action action) {
  for (std::int64_t member = 0; member < a.size(); ++member) action(Graph::of(a.view(), member));
}

}  // namespace pathsum::detail::k2
