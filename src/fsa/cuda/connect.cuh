// Finding what lies on a complete path, by breadth-first searches, and keeping only that.
#pragma once

#include <cstdint>

#include "fsa/cuda/frontier.cuh"

namespace pathsum::detail::gpu::automata {

/// For each arc, whether it counts.
using Mask = bool*;

struct Reach {
  struct Cursor {
    Frontier::Level level;
    Index depth = 0;
  };

  const Arc* arcs;
  const bool* is_open;
  Frontier frontier;
  Index* depths;

  PATHSUM_DEVICE void advance(Index member, Cursor& cursor, StepShared&) const {
    cursor = {frontier.after(member, cursor.level), cursor.depth + 1};
  }
  static PATHSUM_DEVICE Index width(const Cursor& cursor) {
    return cursor.level.arcs == 0 ? kFinished : cursor.level.arcs;
  }
  PATHSUM_DEVICE void step(Index member, const Cursor& cursor, Crew crew, StepShared&) const {
    const Index start = frontier.state_starts[member];
    frontier.for_arcs(member, cursor.level, crew, [&](Index arc) {
      if (!is_open[arc]) return;
      const Index next = start + frontier.lists.other(arcs[arc]);
      if (atomicCAS(&depths[next], kNone, cursor.depth) == kNone) {
        frontier.push(member, cursor.level, next);
      }
    });
  }
};

/// For each state, the fewest open arcs that lead to it from the lists' origin, or kNone.
inline const Index* depths_along(Scratch& scratch, const Part& part, ArcLists lists,
                                 const bool* is_open) {
  auto* depths = scratch.nones<Index>(part.states);
  Scratch passing(scratch.job(), "the search for useful states");
  const Frontier frontier = Frontier::take(passing, part, lists);
  scratch.job().each(part.members, [=] __device__(Index member) {
    if (part.states_in(member) == 0) return;
    depths[lists.origin(part, member)] = 0;
    frontier.push(member, {}, lists.origin(part, member));
  });
  run_steps(passing, Reach{part.arcs, is_open, frontier, depths}, part.members, part.arc_count);
  return depths;
}

inline Mask possible_arcs(Scratch& scratch, const Part& part) {
  auto* is_possible = scratch.take<bool>(part.arc_count);
  scratch.job().each(part.arc_count, [=] __device__(Index arc) {
    is_possible[arc] = part.arcs[arc].score != kImpossible;
  });
  return is_possible;
}

/// Closes the arcs that lie on no complete path of open ones.
inline void close_useless(Job& job, const Part& part, Flow forward, Mask is_open) {
  for (const ArcLists lists : {forward.along, forward.against}) {
    Scratch scratch(job, "the search for useful states");
    const Index* depths = depths_along(scratch, part, lists, is_open);
    job.each(part.arc_count, [=] __device__(Index arc) {
      const Index owner = part.start_of(part.members_of_arcs[arc]) + lists.owner(part.arcs[arc]);
      if (depths[owner] == kNone) is_open[arc] = false;
    });
  }
}

/// What stays of a part whose open arcs all lie on complete paths.
struct Kept {
  const bool* is_open;
  Index* arcs_before;    ///< [arcs + 1]
  Index* states_before;  ///< [states + 1]

  PATHSUM_DEVICE bool has(Index state) const {
    return states_before[state + 1] > states_before[state];
  }
  PATHSUM_DEVICE Index degree(const Part& part, Index state) const {
    return arcs_before[part.arc_starts[state + 1]] - arcs_before[part.arc_starts[state]];
  }
};

inline Kept count_kept(Scratch& scratch, const Part& part, const bool* is_open) {
  Job& job = scratch.job();
  const Kept kept{is_open, scratch.take<Index>(part.arc_count + 1),
                  scratch.take<Index>(part.states + 1)};
  job.each(part.arc_count + 1, [=] __device__(Index arc) {
    kept.arcs_before[arc] = arc < part.arc_count && is_open[arc] ? 1 : 0;
  });
  job.sum_before(kept.arcs_before, part.arc_count + 1);
  job.each(part.states + 1, [=] __device__(Index state) {
    bool stays = false;
    if (state < part.states) {
      // A last state has no arcs, and stays if its start does.
      const Index member = part.member_of_state(state);
      const bool is_last = state + 1 == part.start_of(member + 1);
      stays = kept.degree(part, is_last ? part.start_of(member) : state) > 0;
    }
    kept.states_before[state] = stays ? 1 : 0;
  });
  job.sum_before(kept.states_before, part.states + 1);
  return kept;
}

/// `numbers` gives each kept state's place in the result. The arc maps are those of `earlier`, if
/// the part is an earlier result, and otherwise point into the part's batch.
inline Result write_kept(Job& job, const Part& part, const Kept& kept, const Index* numbers,
                         const Kind& kind, const Arrays& earlier = {}) {
  const Index states = job.read(kept.states_before + part.states);
  const Index arcs = job.read(kept.arcs_before + part.arc_count);
  Scratch scratch(job, "the result's states");
  auto* starts = scratch.zeros<Index>(states + 1);
  job.each(part.states, [=] __device__(Index state) {
    if (kept.has(state)) starts[numbers[state]] = kept.degree(part, state);
  });
  job.sum_before(starts, states + 1);

  Result result(job, kind, part.members, states, arcs);
  const Arrays to = result.arrays();
  job.each(max_of(part.members, states) + 1, [=] __device__(Index at) {
    if (at <= part.members) to.state_offsets[at] = kept.states_before[part.start_of(at)];
    if (at <= states) to.arc_offsets[at] = starts[at];
  });
  job.each(part.arc_count, [=] __device__(Index index) {
    if (!kept.is_open[index]) return;
    const Arc arc = part.arcs[index];
    const Index start = part.start_of(part.members_of_arcs[index]);
    const Index source = start + arc.source;
    const Index rank = kept.arcs_before[index] - kept.arcs_before[part.arc_starts[source]];
    const Index first = kept.states_before[start];
    to.write(
        starts[numbers[source]] + rank,
        {numbers[source] - first, numbers[start + arc.destination] - first, arc.label, arc.score},
        part.output(index),
        earlier.first_map != nullptr ? earlier.first_map[index] : part.first_arc + index,
        earlier.second_map != nullptr ? earlier.second_map[index] : kNoArc);
  });
  return result;
}

/// The open arcs that lie on complete paths of open ones, and their states, in their order.
inline Result trimmed(Job& job, const Part& part, Flow forward, Mask is_open, const Kind& kind,
                      const Arrays& earlier = {}) {
  close_useless(job, part, forward, is_open);
  Scratch scratch(job, "the search for useful states");
  const Kept kept = count_kept(scratch, part, is_open);
  return write_kept(job, part, kept, kept.states_before, kind, earlier);
}

inline Result connected(Job& job, const Part& part, const Kind& kind, const Arrays& earlier = {}) {
  Scratch scratch(job, "the search for useful states");
  const Flow forward = forward_flow(scratch, part);
  return trimmed(job, part, forward, possible_arcs(scratch, part), kind, earlier);
}

}  // namespace pathsum::detail::gpu::automata
