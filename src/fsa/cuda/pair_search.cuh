// Composition's breadth-first search over pairs of states.
//
// It makes the host's arcs in the host's order, a level at a time. A pair's work is cut into
// lookups, each of which finds a run of arcs in an operand's index, and running sums give every arc
// its place. A new pair is numbered by the earliest arc that leads to it, as a queue would have it.
#pragma once

#include <cstdint>

#include "fsa/cuda/sorting.cuh"
#include "fsa/cuda/steps.cuh"
#include "fsa/pair.h"

namespace pathsum::detail::gpu::automata {

/// One side of a composition, with each state's arcs in the order of the labels that are matched.
struct Operand {
  /// No label has it, so arcs of score -inf are never found.
  static constexpr std::uint32_t kImpossibleRank = kFinalRank - 1;

  /// Arcs of the part, or places in its index.
  struct Run {
    Index first;
    Index size;
  };

  Part part;
  Side side;
  const std::uint32_t* ranks;
  const Index* order;

  /// A single automaton meets each member of the other side.
  PATHSUM_DEVICE Index own(Index member) const { return part.members == 1 ? 0 : member; }
  PATHSUM_DEVICE Run arcs_of(Index member, State state) const {
    const Index* starts = part.arc_starts + part.start_of(own(member)) + state;
    return {starts[0], starts[1] - starts[0]};
  }
  PATHSUM_DEVICE std::uint32_t rank(Index arc) const {
    if (part.arcs[arc].score == kImpossible) return kImpossibleRank;
    return rank_of(part.label_on(side, arc), part.epsilon);
  }
  PATHSUM_DEVICE Run find(Run arcs, std::uint32_t wanted) const {
    const std::uint32_t* own_ranks = ranks + arcs.first;
    const Index below = count_leading(arcs.size, [&](Index at) { return own_ranks[at] < wanted; });
    const auto is_wanted = [&](Index at) { return own_ranks[below + at] == wanted; };
    return {arcs.first + below, count_leading(arcs.size - below, is_wanted)};
  }
};

inline Operand indexed(Scratch& scratch, const Part& part, Side side) {
  Job& job = scratch.job();
  auto* ranks = scratch.take<std::uint32_t>(part.arc_count);
  auto* order = scratch.take<Index>(part.arc_count);
  const Operand operand{part, side, ranks, order};
  Scratch passing(job, "the index of arcs by label");
  auto* keys = passing.take<std::uint64_t>(part.arc_count);
  job.each(part.arc_count, [=] __device__(Index arc) {
    keys[arc] = static_cast<std::uint64_t>(part.source(arc)) << 32 | operand.rank(arc);
    order[arc] = arc;
  });
  job.sort(keys, order, part.arc_count, 32 + bits_for(part.states));
  job.each(part.arc_count,
           [=] __device__(Index at) { ranks[at] = static_cast<std::uint32_t>(keys[at]); });
  return operand;
}

struct PairSearch {
  /// As wide as it is so that a cursor, which the host reads, has no padding.
  // NOLINTNEXTLINE(performance-enum-size)
  enum class Phase : std::int64_t {
    start,
    measure,
    look_up,
    link,
    elect,
    number,
    finished,
    overflowed
  };
  struct Cursor {
    std::int64_t lookups = 0;  ///< in this level
    std::int64_t lookups_done = 0;
    std::int64_t new_arcs = 0;
    Index window = 0;  ///< the lookups in hand, which are as many as there is room for
    Index level_begin = 0;
    Index level_end = 0;
    Index pairs = 0;
    Index new_pairs = 0;
    Index arcs = 0;
    Phase phase = Phase::start;
  };

  struct Lookup {
    static constexpr Index kFirstAlone = -1;
    static constexpr Index kSecondAlone = -2;
    static constexpr Index kSecondAloneOverEpsilons = -3;
    /// How many lookups a pair has before those of its walked arcs.
    static constexpr Index kAlone = 2;

    State source;
    Index walked;  ///< an arc, or one of the above
    Index found;   ///< where the run starts in the other operand's index
  };

  /// An arc of the result.
  struct Link {
    State source;
    Index slot;  ///< of its destination in the table, or kNone for a final arc
    Index in_a;
    Index in_b;
  };

  /// A member's share of each array, which holds fewer than `size` arcs.
  struct Room {
    static constexpr Word kEmpty = ~Word{0};
    static constexpr int kSlotsPerArc = 2;
    static constexpr std::int64_t kMostArcs = 1 << 29;

    Index size;
    Pair* pairs;
    Link* links;
    Lookup* lookups;
    Word* keys;
    /// For each slot, the earliest arc that leads to its pair, and later the complement of the
    /// pair's number. It starts above any arc.
    Index* claims;
    RunningSums level_sums;
    RunningSums step_sums;

    /// The table is never full, since each pair but the start has an arc.
    PATHSUM_DEVICE Index slot_of(Pair pair) const {
      const auto key = bit_cast<Word>(pair);
      const Index slots = kSlotsPerArc * size;
      for (auto slot = static_cast<Index>((Word{tag_of(pair.hash())} * slots) >> 32);;
           slot = slot + 1 == slots ? 0 : slot + 1) {
        const Word known = atomicCAS(&keys[slot], kEmpty, key);
        if (known == kEmpty || known == key) return slot;
      }
    }
    PATHSUM_DEVICE State number_in(Index slot) const { return ~claims[slot]; }
  };
  /// Each byte of an Index that is above any arc's.
  static constexpr int kUnclaimedByte = 0x7f;
  static constexpr std::int64_t kBytesPerArc = sizeof(Pair) + sizeof(Link) + sizeof(Lookup) +
                                               Room::kSlotsPerArc * (sizeof(Word) + sizeof(Index)) +
                                               2 * sizeof(std::int64_t) + 1;

  Operand a;
  Operand b;
  const std::int64_t* room_starts;
  Room all;

  /// `starts` is where each member's room starts, and where the last ends.
  static PairSearch take(Scratch& scratch, const Operand& a, const Operand& b,
                         std::span<const std::int64_t> starts) {
    const std::int64_t size = starts.back();
    const std::int64_t slots = Room::kSlotsPerArc * size;
    const Room all{0,
                   scratch.take<Pair>(size),
                   scratch.take<Link>(size),
                   scratch.take<Lookup>(size),
                   scratch.nones<Word>(slots),
                   scratch.take<Index>(slots),
                   RunningSums::take(scratch, size),
                   RunningSums::take(scratch, size)};
    scratch.job().fill_bytes(all.claims, kUnclaimedByte, slots * std::int64_t{sizeof(Index)});
    return {a, b, scratch.copy_of(starts), all};
  }

  PATHSUM_DEVICE Room room_of(Index member) const {
    const std::int64_t first = room_starts[member];
    return {static_cast<Index>(room_starts[member + 1] - first),
            all.pairs + first,
            all.links + first,
            all.lookups + first,
            all.keys + Room::kSlotsPerArc * first,
            all.claims + Room::kSlotsPerArc * first,
            all.level_sums.from(first),
            all.step_sums.from(first)};
  }

  PATHSUM_DEVICE void advance(Index member, Cursor& cursor, StepShared& shared) const {
    const Room room = room_of(member);
    if (cursor.phase == Phase::start) {
      begin(member, room, cursor);
    } else if (cursor.phase == Phase::measure) {
      cursor.lookups = room.level_sums.finish(width(cursor), shared);
    } else if (cursor.phase == Phase::link) {
      cursor.phase = Phase::elect;
      return;
    } else if (cursor.phase == Phase::number) {
      cursor.pairs += cursor.new_pairs;
    } else {
      const std::int64_t total = room.step_sums.finish(width(cursor), shared);
      if (cursor.phase == Phase::look_up) {
        cursor.new_arcs = total;
        cursor.phase = cursor.arcs + total < room.size ? Phase::link : Phase::overflowed;
      } else {
        cursor.new_pairs = static_cast<Index>(total);
        cursor.phase = Phase::number;
      }
      if (total > 0) return;
    }
    next_window(room, cursor);
  }

  PATHSUM_DEVICE void begin(Index member, const Room& room, Cursor& cursor) const {
    if (a.part.states_in(a.own(member)) == 0 || b.part.states_in(b.own(member)) == 0) return;
    cursor.pairs = 1;
    if (thread_index() != 0) return;
    room.pairs[0] = {0, 0};
    room.claims[room.slot_of({0, 0})] = ~0;
  }

  static PATHSUM_DEVICE void next_window(const Room& room, Cursor& cursor) {
    cursor.arcs += static_cast<Index>(cursor.new_arcs);
    cursor.new_arcs = 0;
    cursor.lookups_done += cursor.window;
    cursor.window =
        static_cast<Index>(min_of<std::int64_t>(room.size, cursor.lookups - cursor.lookups_done));
    cursor.phase = Phase::look_up;
    if (cursor.window > 0) return;
    cursor.lookups_done = 0;
    cursor.level_begin = cursor.level_end;
    cursor.level_end = cursor.pairs;
    cursor.phase = cursor.level_begin < cursor.level_end ? Phase::measure : Phase::finished;
  }

  static PATHSUM_DEVICE Index width(const Cursor& cursor) {
    if (cursor.phase == Phase::measure) return cursor.level_end - cursor.level_begin;
    if (cursor.phase == Phase::look_up) return cursor.window;
    return cursor.phase >= Phase::finished ? kFinished : static_cast<Index>(cursor.new_arcs);
  }

  PATHSUM_DEVICE void step(Index member, const Cursor& cursor, Crew crew,
                           StepShared& shared) const {
    const Room room = room_of(member);
    const Index count = width(cursor);
    if (cursor.phase == Phase::measure) {
      room.level_sums.add(count, crew, shared, [&](Index at) {
        const Pair pair = room.pairs[cursor.level_begin + at];
        return std::int64_t{Lookup::kAlone} +
               min_of(a.arcs_of(member, pair.first()).size, b.arcs_of(member, pair.second()).size);
      });
    } else if (cursor.phase == Phase::look_up) {
      room.step_sums.add(count, crew, shared,
                         [&](Index at) { return look_up(member, room, cursor, at); });
    } else if (cursor.phase == Phase::link) {
      crew.each(count, [&](Index at) { link(member, room, cursor, at); });
    } else if (cursor.phase == Phase::elect) {
      room.step_sums.add(count, crew, shared, [&](Index at) {
        const Index slot = room.links[cursor.arcs + at].slot;
        return slot != kNone && room.claims[slot] == cursor.arcs + at ? 1 : 0;
      });
    } else {
      crew.each(count, [&](Index at) { number(room, cursor, at); });
    }
  }

  /// Returns how many arcs the window's lookup makes.
  PATHSUM_DEVICE Index look_up(Index member, const Room& room, const Cursor& cursor,
                               Index at) const {
    const std::int64_t in_level = cursor.lookups_done + at;
    const Index place =
        room.level_sums.item_holding(cursor.level_end - cursor.level_begin, in_level);
    const std::int64_t in_pair = in_level - room.level_sums.before(place);
    const Pair pair = room.pairs[cursor.level_begin + place];
    const Operand::Run first = a.arcs_of(member, pair.first());
    const Operand::Run second = b.arcs_of(member, pair.second());
    Index walked = Lookup::kFirstAlone;
    Operand::Run found{0, 0};
    if (in_pair == 0) {
      if (!pair.is_first_held()) found = a.find(first, kEpsilonRank);
    } else if (in_pair == 1) {
      const Index epsilons = a.find(first, kEpsilonRank).size;
      walked = epsilons > 0 ? Lookup::kSecondAloneOverEpsilons : Lookup::kSecondAlone;
      if (second_may_move(first.size, epsilons)) found = b.find(second, kEpsilonRank);
    } else {
      const bool walks_first = first_is_walked(first.size, second.size);
      walked = (walks_first ? first : second).first + static_cast<Index>(in_pair - Lookup::kAlone);
      const std::uint32_t rank = walks_first ? a.rank(walked) : b.rank(walked);
      if (rank != kEpsilonRank && rank != Operand::kImpossibleRank) {
        found = walks_first ? b.find(second, rank) : a.find(first, rank);
      }
    }
    room.lookups[at] = {cursor.level_begin + place, walked, found.first};
    return found.size;
  }

  /// Writes one of the window's arcs, and claims its destination.
  PATHSUM_DEVICE void link(Index member, const Room& room, const Cursor& cursor, Index at) const {
    const Index item = room.step_sums.item_holding(cursor.window, at);
    const Lookup lookup = room.lookups[item];
    const Index found = lookup.found + static_cast<Index>(at - room.step_sums.before(item));
    const Pair pair = room.pairs[lookup.source];
    Link made{lookup.source, kNone, kNone, kNone};
    Pair next;
    if (lookup.walked == Lookup::kFirstAlone) {
      made.in_a = a.order[found];
      next = pair.after_first_alone(a.part.arcs[made.in_a].destination);
    } else if (lookup.walked < 0) {
      made.in_b = b.order[found];
      next = pair.after_second_alone(b.part.arcs[made.in_b].destination,
                                     lookup.walked == Lookup::kSecondAloneOverEpsilons);
    } else {
      const bool walks_first = first_is_walked(a.arcs_of(member, pair.first()).size,
                                               b.arcs_of(member, pair.second()).size);
      made.in_a = walks_first ? lookup.walked : a.order[found];
      made.in_b = walks_first ? b.order[found] : lookup.walked;
      next = {a.part.arcs[made.in_a].destination, b.part.arcs[made.in_b].destination};
    }
    if (made.in_a == kNone || a.part.arcs[made.in_a].label != kFinal) {
      made.slot = room.slot_of(next);
      atomicMin(&room.claims[made.slot], cursor.arcs + at);
    }
    room.links[cursor.arcs + at] = made;
  }

  /// Adds the pair that one of the window's arcs leads to, if its claim was the earliest.
  static PATHSUM_DEVICE void number(const Room& room, const Cursor& cursor, Index at) {
    const std::int64_t before = room.step_sums.before(at);
    const bool is_last = at + 1 == cursor.new_arcs;
    if (before == (is_last ? cursor.new_pairs : room.step_sums.before(at + 1))) return;
    const Index slot = room.links[cursor.arcs + at].slot;
    const State state = cursor.pairs + static_cast<State>(before);
    room.pairs[state] = bit_cast<Pair>(room.keys[slot]);
    room.claims[slot] = ~state;
  }
};

}  // namespace pathsum::detail::gpu::automata
