// The sum over the paths from the start to each state, or from each state to the end, in double.
//
// A state is taken once all of its terms are known. What cycles leave untaken is then relaxed, as
// by Bellman and Ford, in the tropical semiring. Threads meet only in integer atomics, so their
// order changes no bit of the result.
#pragma once

#include <cstdint>

#include "core/exp.h"
#include "core/float_order.h"
#include "fsa/cuda/frontier.cuh"
#include "fsa/links.h"
#include "fsa/semiring.h"

namespace pathsum::detail::gpu::automata {

/// A state's terms so far.
struct Tally {
  long long ordered_best;
  /// In the log semiring, the sum of exp(term - best), in units of 2^-32 and of 2^-64.
  Word coarse;
  Word fine;

  static PATHSUM_DEVICE Tally of(double term) {
    return {to_ordered(term), term == kNoPath ? 0 : Word{1} << 32, 0};
  }

  /// Whether it is the best so far.
  PATHSUM_DEVICE bool offer(double term) {
    const long long ordered = to_ordered(term);
    return atomicMax(&ordered_best, ordered) < ordered;
  }
  PATHSUM_DEVICE double best() const { return from_ordered<double>(ordered_best); }

  /// Once every term has been offered.
  PATHSUM_DEVICE void add(double term) {
    const double scaled = 0x1p32 * exp_nonpositive(term - best());
    const auto whole = static_cast<Word>(scaled);
    atomicAdd(&coarse, whole);
    atomicAdd(&fine, static_cast<Word>(0x1p32 * (scaled - static_cast<double>(whole))));
  }
  /// How far the log sum is above the best term.
  PATHSUM_DEVICE double excess() const {
    return log(0x1p-32 * static_cast<double>(coarse) + 0x1p-64 * static_cast<double>(fine));
  }
};

/// For each state. One that no path reaches has kNoPath.
struct Distances {
  double* scores;
  Tally* tallies;
};

struct Sweep {
  enum class Mode : std::uint8_t { tropical, log, relaxing };
  enum class Phase : std::uint8_t { gather, settle, spread, finished };
  struct Cursor {
    std::int64_t relaxed = 0;
    Frontier::Level level;
    Frontier::Level gathered;
    Index levels = 0;
    Phase phase = Phase::spread;
  };
  /// Relaxing is given up after so many visits to each arc, on average.
  static constexpr std::int64_t kMostVisits = 64;

  Mode mode;
  Part part;
  const double* arc_scores;
  Distances found;
  /// How many terms a state still lacks or, in relaxing, whether it is in the next level.
  Index* waiting;
  Frontier frontier;
  /// In the log semiring, the same states again, with the arcs that bring their terms.
  Frontier gathering;
  Flag is_unsettled;

  PATHSUM_DEVICE void push(Index member, const Cursor& cursor, Index state) const {
    frontier.push(member, cursor.level, state);
    if (mode == Mode::log) gathering.push(member, cursor.gathered, state);
  }

  PATHSUM_DEVICE void advance(Index member, Cursor& cursor, StepShared&) const {
    if (cursor.phase != Phase::spread) {
      cursor.phase = cursor.phase == Phase::gather ? Phase::settle : Phase::spread;
      return;
    }
    cursor.level = frontier.after(member, cursor.level);
    if (mode == Mode::log) cursor.gathered = gathering.after(member, cursor.gathered);
    cursor.phase = mode == Mode::log ? Phase::gather : Phase::settle;
    if (cursor.level.states == 0) {
      cursor.phase = Phase::finished;
    } else if (mode == Mode::relaxing) {
      // Only a cycle that gains can outlast a level for each state.
      cursor.relaxed += cursor.level.arcs;
      if (++cursor.levels > part.states_in(member) ||
          cursor.relaxed > kMostVisits * part.arcs_in(member)) {
        if (thread_index() == 0) is_unsettled.raise();
        cursor.phase = Phase::finished;
      }
    }
  }

  static PATHSUM_DEVICE Index width(const Cursor& cursor) {
    if (cursor.phase == Phase::gather) return cursor.gathered.arcs;
    if (cursor.phase == Phase::settle) return cursor.level.states;
    return cursor.phase == Phase::spread ? cursor.level.arcs : kFinished;
  }

  PATHSUM_DEVICE void step(Index member, const Cursor& cursor, Crew crew, StepShared&) const {
    const Index start = part.start_of(member);
    const auto with_term = [&](Index index, auto action) {
      const double score = arc_scores[index];
      if (score == kNoPath) return;
      const Arc arc = part.arcs[index];
      action(start + frontier.lists.other(arc),
             score + found.scores[start + frontier.lists.owner(arc)]);
    };
    if (cursor.phase == Phase::gather) {
      gathering.for_arcs(member, cursor.gathered, crew, [&](Index arc) {
        with_term(arc, [&](Index state, double term) { found.tallies[state].add(term); });
      });
    } else if (cursor.phase == Phase::settle) {
      frontier.for_states(member, cursor.level, crew, [&](Index state) {
        const Tally& tally = found.tallies[state];
        found.scores[state] = mode == Mode::log ? tally.best() + tally.excess() : tally.best();
        waiting[state] = 0;
      });
    } else {
      frontier.for_arcs(member, cursor.level, crew, [&](Index arc) {
        with_term(arc, [&](Index state, double term) {
          const bool is_better = found.tallies[state].offer(term);
          const bool is_next = mode == Mode::relaxing
                                   ? is_better && atomicCAS(&waiting[state], 0, 1) == 0
                                   : atomicAdd(&waiting[state], -1) == 1;
          if (is_next) push(member, cursor, state);
        });
      });
    }
  }
};

/// Throws NeedsHost if a huge score could hide a cycle that gains, which only the host can tell.
inline void refuse_hidden_gains(Job& job, const Part& part, const double* arc_scores) {
  constexpr int kHuge = 1;
  constexpr int kPositive = 2;
  Scratch scratch(job, kCycleSums);
  auto* kinds = scratch.zeros<int>(part.members);
  const Flag could_hide(scratch);
  job.each(part.arc_count, [=] __device__(Index arc) {
    const int kind =
        (is_huge_score(arc_scores[arc]) ? kHuge : 0) | (arc_scores[arc] > 0 ? kPositive : 0);
    if (kind == 0) return;
    if ((atomicOr(&kinds[part.members_of_arcs[arc]], kind) | kind) == (kHuge | kPositive)) {
      could_hide.raise();
    }
  });
  if (could_hide.is_raised(job)) throw NeedsHost{};
}

/// Finishes a tropical sweep that cycles have stopped.
inline void relax(Scratch& scratch, const Sweep& stopped) {
  Job& job = scratch.job();
  Sweep sweep = stopped;
  sweep.mode = Sweep::Mode::relaxing;
  sweep.is_unsettled = Flag(scratch);
  refuse_hidden_gains(job, sweep.part, sweep.arc_scores);
  job.each(sweep.part.states, [=] __device__(Index state) {
    if (sweep.waiting[state] == 0) return;
    sweep.waiting[state] = 0;
    if (sweep.found.tallies[state].best() == kNoPath) return;
    sweep.push(sweep.part.member_of_state(state), {}, state);
  });
  run_steps(scratch, sweep, sweep.part.members, sweep.part.arc_count);
  if (sweep.is_unsettled.is_raised(job)) throw NeedsHost{};
}

/// An arc that lies on no complete path must score kNoPath. Throws NeedsHost for a cycle, unless
/// the semiring is tropical, cycles are allowed, and the scores settle.
inline Distances distances_along(Scratch& scratch, const Part& part, Flow flow,
                                 const double* arc_scores, Semiring semiring,
                                 bool allows_cycles = true) {
  Job& job = scratch.job();
  const bool is_log = semiring == Semiring::log;
  const Distances found{scratch.take<double>(part.states), scratch.take<Tally>(part.states)};
  Scratch passing(job, "the states' distances");
  const Sweep sweep{is_log ? Sweep::Mode::log : Sweep::Mode::tropical,
                    part,
                    arc_scores,
                    found,
                    passing.zeros<Index>(part.states),
                    Frontier::take(passing, part, flow.along),
                    is_log ? Frontier::take(passing, part, flow.against) : Frontier{},
                    Flag(passing)};
  job.each(part.arc_count, [=] __device__(Index arc) {
    if (arc_scores[arc] == kNoPath) return;
    const Index start = part.start_of(part.members_of_arcs[arc]);
    atomicAdd(&sweep.waiting[start + flow.along.other(part.arcs[arc])], 1);
  });
  job.each(part.states, [=] __device__(Index state) {
    const Index member = part.member_of_state(state);
    const bool is_origin = state == flow.along.origin(part, member);
    found.scores[state] = kNoPath;
    found.tallies[state] = Tally::of(is_origin ? 0 : kNoPath);
    if (is_origin && sweep.waiting[state] == 0) sweep.push(member, {}, state);
  });
  run_steps(passing, sweep, part.members, part.arc_count);
  job.each(part.states, [=] __device__(Index state) {
    if (sweep.waiting[state] > 0) sweep.is_unsettled.raise();
  });
  if (!sweep.is_unsettled.is_raised(job)) return found;
  if (is_log || !allows_cycles) throw NeedsHost{};
  relax(passing, sweep);
  return found;
}

}  // namespace pathsum::detail::gpu::automata
