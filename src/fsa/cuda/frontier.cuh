// The states that a search takes next, and their arcs, which are shared out one to a thread.
#pragma once

#include <cstdint>

#include "fsa/cuda/part.cuh"
#include "fsa/cuda/steps.cuh"

namespace pathsum::detail::gpu::automata {

/// Each state's arcs: those that leave it, or else those that enter it, in no fixed order.
struct ArcLists {
  const Index* starts;
  const Index* entering;  ///< null for those that leave, which lie in order already

  PATHSUM_INLINE bool is_forward() const { return entering == nullptr; }
  /// The state that lists the arc, and its other one, as their member numbers them.
  PATHSUM_DEVICE State owner(const Arc& arc) const {
    return is_forward() ? arc.source : arc.destination;
  }
  PATHSUM_DEVICE State other(const Arc& arc) const {
    return is_forward() ? arc.destination : arc.source;
  }
  /// Where a search along these lists starts, in a member that has states.
  PATHSUM_DEVICE Index origin(const Part& part, Index member) const {
    return is_forward() ? part.start_of(member) : part.start_of(member + 1) - 1;
  }
};

/// The lists that a search follows, and the others.
struct Flow {
  ArcLists along;
  ArcLists against;

  Flow reversed() const { return {against, along}; }
};

inline Flow forward_flow(Scratch& scratch, const Part& part) {
  Job& job = scratch.job();
  auto* starts = scratch.zeros<Index>(part.states + 1);
  auto* entering = scratch.take<Index>(part.arc_count);
  Scratch passing(job, "the arcs by destination");
  auto* places = passing.take<Index>(part.arc_count);
  job.each(part.arc_count, [=] __device__(Index arc) {
    places[arc] = atomicAdd(&starts[part.destination(arc)], 1);
  });
  job.sum_before(starts, part.states + 1);
  job.each(part.arc_count, [=] __device__(Index arc) {
    entering[starts[part.destination(arc)] + places[arc]] = arc;
  });
  return {{part.arc_starts, nullptr}, {starts, entering}};
}

/// A queue for each member, in two halves: one is read while the other fills.
struct Frontier {
  struct Entry {
    Index state;
    Index arcs_before;
  };
  /// The half that is being read. The first to fill is half 0.
  struct Level {
    Index half = 1;
    Index states = 0;
    Index arcs = 0;
  };

  ArcLists lists;
  const Index* state_starts;
  std::int64_t states;
  Entry* entries;
  /// For each half, its states and its arcs in one word, so that one atomic places a state in both.
  Word* tickets;

  static Frontier take(Scratch& scratch, const Part& part, ArcLists lists) {
    return {lists, part.state_starts, part.states,
            scratch.take<Entry>(2 * std::int64_t{part.states}),
            scratch.zeros<Word>(2 * std::int64_t{part.members})};
  }

  /// For the level after this one. A level may hold each state once.
  PATHSUM_DEVICE void push(Index member, Level level, Index state) const {
    const auto degree = static_cast<Word>(lists.starts[state + 1] - lists.starts[state]);
    const Word ticket = atomicAdd(ticket_of(member, level.half ^ 1), Word{1} << 32 | degree);
    entries_of(member, level.half ^ 1)[ticket >> 32] = {state, low_half(ticket)};
  }

  /// For a search's `advance`.
  PATHSUM_DEVICE Level after(Index member, Level level) const {
    if (thread_index() == 0) *ticket_of(member, level.half) = 0;
    const Word ticket = *ticket_of(member, level.half ^ 1);
    return {level.half ^ 1, low_half(ticket >> 32), low_half(ticket)};
  }

  template <class Action>
  PATHSUM_DEVICE void for_states(Index member, Level level, Crew crew, Action action) const {
    const Entry* queue = entries_of(member, level.half);
    crew.each(level.states, [&](Index at) { action(queue[at].state); });
  }

  template <class Action>
  PATHSUM_DEVICE void for_arcs(Index member, Level level, Crew crew, Action action) const {
    const Entry* queue = entries_of(member, level.half);
    crew.each(level.arcs, [&](Index at) {
      const auto starts_by_then = [&](Index place) { return queue[place].arcs_before <= at; };
      const Entry entry = queue[count_leading(level.states, starts_by_then) - 1];
      const Index listed = lists.starts[entry.state] + (at - entry.arcs_before);
      action(lists.is_forward() ? listed : lists.entering[listed]);
    });
  }

  static PATHSUM_DEVICE Index low_half(Word word) { return static_cast<Index>(word & 0xffffffff); }
  PATHSUM_DEVICE Word* ticket_of(Index member, Index half) const {
    return tickets + 2 * std::int64_t{member} + half;
  }
  PATHSUM_DEVICE Entry* entries_of(Index member, Index half) const {
    return entries + half * states + state_starts[member];
  }
};

}  // namespace pathsum::detail::gpu::automata
