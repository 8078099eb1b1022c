// Composition: finding room for the search over pairs, and making an automaton of what it finds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "fsa/cuda/connect.cuh"
#include "fsa/cuda/pair_search.cuh"

namespace pathsum::detail::gpu::automata {

/// How many arcs each member's search has room for.
class Rooms {
 public:
  /// A guess from the operands' arcs. A small operand is taken to meet little of a large one.
  Rooms(std::span<const Bound> a, std::span<const Bound> b, std::int64_t members) {
    const auto arcs = [](std::span<const Bound> bounds, std::int64_t member) {
      const std::int64_t own = bounds.size() == 2 ? 0 : member;
      return bounds[own + 1].arc - bounds[own].arc;
    };
    for (std::int64_t member = 0; member < members; ++member) {
      const std::int64_t fewer = std::min(arcs(a, member), arcs(b, member));
      sizes_.push_back(room_for(std::min(2 * (arcs(a, member) + arcs(b, member)), 8 * fewer)));
    }
  }

  /// [members + 1]. A single member makes do with what is left of the budget. Throws DoesNotFit.
  std::vector<std::int64_t> starts(const Job& job) {
    constexpr std::int64_t kResultBytesPerArc = 44;
    constexpr std::int64_t kOverhead = 4096;
    const std::int64_t affordable =
        (job.available_bytes() - kOverhead) / (PairSearch::kBytesPerArc + kResultBytesPerArc);
    if (sizes_.size() == 1) {
      sizes_[0] = std::min(sizes_[0], affordable / kLeastStepThreads * kLeastStepThreads);
    }
    std::vector<std::int64_t> starts(sizes_.size() + 1);
    std::partial_sum(sizes_.begin(), sizes_.end(), starts.begin() + 1);
    if (!sizes_.empty() && (starts.back() > affordable || starts.back() <= most_needed_)) {
      job.call().fail<DoesNotFit>(kPairs, " outgrew memory_limit, which is ",
                                  job.call().context().memory_limit, " bytes; raise memory_limit");
    }
    return starts;
  }

  /// Whether any search overflowed. The sizes are then those for another try.
  bool refit(const Job& job, std::span<const PairSearch::Cursor> cursors) {
    constexpr std::int64_t kGrowth = 4;
    bool has_overflowed = false;
    for (std::size_t member = 0; member < cursors.size(); ++member) {
      const bool overflowed = cursors[member].phase == PairSearch::Phase::overflowed;
      const std::int64_t needed = cursors[member].arcs + cursors[member].new_arcs;
      if (needed >= PairSearch::Room::kMostArcs) {
        job.call().fail<LimitError>("a composition on a GPU must have fewer than ",
                                    PairSearch::Room::kMostArcs, " arcs; work on the CPU");
      }
      sizes_[member] =
          room_for(overflowed ? std::max(kGrowth * sizes_[member], 2 * needed) : needed);
      most_needed_ = std::max(most_needed_, needed);
      has_overflowed = has_overflowed || overflowed;
    }
    return has_overflowed;
  }

 private:
  static std::int64_t room_for(std::int64_t arcs) {
    return min_of(round_up(arcs + 1, kLeastStepThreads), PairSearch::Room::kMostArcs);
  }

  std::vector<std::int64_t> sizes_;
  std::int64_t most_needed_ = 0;
};

/// Throws NeedsHost if a score has overflowed.
inline Result write_links(Job& job, const PairSearch& search,
                          std::span<const PairSearch::Cursor> cursors, const Kind& kind) {
  std::vector<Bound> on_host{{0, 0}};
  for (const PairSearch::Cursor& cursor : cursors) {
    const Index states = cursor.pairs == 0 ? 0 : cursor.pairs + 1;
    on_host.push_back({on_host.back().state + states, on_host.back().arc + cursor.arcs});
  }
  const auto members = static_cast<Index>(cursors.size());
  const Bound total = on_host.back();
  Scratch scratch(job, kPairs);
  const auto* bounds = scratch.copy_of<Bound>(on_host);
  const Flag has_overflowed(scratch);
  Result result(job, kind, members, total.state, total.arc);
  const Arrays to = result.arrays();

  job.each(max_of<std::int64_t>(members, total.state) + 1, [=] __device__(std::int64_t at) {
    if (at <= members) to.state_offsets[at] = bounds[at].state;
    if (at == total.state) to.arc_offsets[at] = total.arc;
    if (at >= total.state) return;
    const Index member = count_leading(members, [&](Index m) { return bounds[m].state <= at; }) - 1;
    const PairSearch::Link* links = search.room_of(member).links;
    const Bound first = bounds[member];
    const auto is_earlier = [&](std::int64_t arc) { return first.state + links[arc].source < at; };
    to.arc_offsets[at] = first.arc + count_leading(bounds[member + 1].arc - first.arc, is_earlier);
  });
  job.each(total.arc, [=] __device__(std::int64_t at) {
    const Index member = count_leading(members, [&](Index m) { return bounds[m].arc <= at; }) - 1;
    const PairSearch::Room room = search.room_of(member);
    const PairSearch::Link link = room.links[at - bounds[member].arc];
    const auto last = static_cast<State>(bounds[member + 1].state - bounds[member].state - 1);
    const Part& a = search.a.part;
    const Part& b = search.b.part;
    const bool has_a = link.in_a != kNone;
    const bool has_b = link.in_b != kNone;
    float score = has_a ? a.arcs[link.in_a].score : b.arcs[link.in_b].score;
    if (has_a && has_b) score += b.arcs[link.in_b].score;
    if (!fits_an_arc(score)) has_overflowed.raise();
    to.write(at,
             {link.source, link.slot == kNone ? last : room.number_in(link.slot),
              has_a ? a.arcs[link.in_a].label : a.epsilon, score},
             has_b ? b.output(link.in_b) : a.epsilon, has_a ? a.first_arc + link.in_a : kNoArc,
             has_b ? b.first_arc + link.in_b : kNoArc);
  });
  if (has_overflowed.is_raised(job)) throw NeedsHost{};
  return result;
}

/// Every pair that can be reached, dead ends included.
inline Result reachable_pairs(Job& job, const FsaView& a, const FsaView& b, Range range,
                              const Kind& kind) {
  const auto range_in = [&](const FsaView& view) {
    return all_of(view).size() == 1 ? all_of(view) : range;
  };
  const Index members = job.checked_count(range.size(), "automata");
  Rooms rooms(read_bounds(job, a, range_in(a)), read_bounds(job, b, range_in(b)), members);
  Scratch indexes(job, "the index of arcs by label");
  const Operand first = indexed(indexes, part_of(indexes, a, range_in(a)), Side::output);
  const Operand second = indexed(indexes, part_of(indexes, b, range_in(b)), Side::input);
  while (true) {
    Scratch scratch(job, kPairs);
    const std::vector<std::int64_t> starts = rooms.starts(job);
    const PairSearch search = PairSearch::take(scratch, first, second, starts);
    const auto cursors = job.read(run_steps(scratch, search, members, starts.back()), members);
    if (!rooms.refit(job, cursors)) return write_links(job, search, cursors, kind);
    job.check_for_stop();
  }
}

inline Result composed(Job& job, const FsaView& a, const FsaView& b, Range range,
                       const Kind& kind) {
  const Result pairs = reachable_pairs(job, a, b, range, kind.passing());
  Scratch scratch(job, kPairs);
  return connected(job, part_of(scratch, pairs.view(), all_of(pairs.view())), kind, pairs.arrays());
}

}  // namespace pathsum::detail::gpu::automata
