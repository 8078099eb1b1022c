// Some members of a batch, as the kernels read them, and splitting a batch into such parts.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "fsa/cuda/result.cuh"
#include "pathsum/algebra.h"

namespace pathsum::detail::gpu::automata {

/// It numbers states and arcs from 0 over all of its members.
struct Part {
  Index members;
  Index states;
  Index arc_count;
  Label epsilon;
  std::int64_t first_arc;  ///< where `arcs` starts in the whole batch
  const Arc* arcs;
  const Label* outputs;       ///< null for acceptors
  const Index* state_starts;  ///< [members + 1]
  const Index* arc_starts;    ///< [states + 1]
  const Index* members_of_arcs;

  PATHSUM_DEVICE Index start_of(Index member) const { return state_starts[member]; }
  PATHSUM_DEVICE Index states_in(Index member) const {
    return state_starts[member + 1] - state_starts[member];
  }
  PATHSUM_DEVICE Index arcs_in(Index member) const {
    return arc_starts[state_starts[member + 1]] - arc_starts[state_starts[member]];
  }
  PATHSUM_DEVICE Index member_of_state(Index state) const {
    return row_holding(state_starts, members, state);
  }
  PATHSUM_DEVICE Index source(Index arc) const {
    return start_of(members_of_arcs[arc]) + arcs[arc].source;
  }
  PATHSUM_DEVICE Index destination(Index arc) const {
    return start_of(members_of_arcs[arc]) + arcs[arc].destination;
  }
  PATHSUM_DEVICE Label output(Index arc) const {
    return outputs != nullptr ? outputs[arc] : arcs[arc].label;
  }
  PATHSUM_DEVICE Label label_on(Side side, Index arc) const {
    return side == Side::input ? arcs[arc].label : output(arc);
  }
};

/// Members of a batch, from `first` to before `last`.
struct Range {
  std::int64_t first;
  std::int64_t last;

  std::int64_t size() const { return last - first; }
};

/// Where a member starts among the states and the arcs of its batch.
struct Bound {
  std::int64_t state;
  std::int64_t arc;
};

/// [members + 1], on the host.
inline std::vector<Bound> read_bounds(Job& job, const FsaView& view, Range range) {
  Scratch scratch(job, "the batch's members");
  auto* bounds = scratch.take<Bound>(range.size() + 1);
  const std::int64_t* state_offsets = view.state_offsets.data() + range.first;
  const std::int64_t* arc_offsets = view.arc_offsets.data();
  job.each(range.size() + 1, [=] __device__(std::int64_t member) {
    bounds[member] = {state_offsets[member], arc_offsets[state_offsets[member]]};
  });
  return job.read(bounds, range.size() + 1);
}

inline Range all_of(const FsaView& view) { return {0, std::ssize(view.state_offsets) - 1}; }

/// Members of a batch, where they lie. Their offsets count from the start of that batch.
struct Slice {
  const Arc* arcs;
  const Label* outputs;
  const std::int64_t* state_offsets;
  const std::int64_t* arc_offsets;
  std::int64_t members;
  Bound first;
  Bound size;
  const std::int64_t* first_map = nullptr;
  const std::int64_t* second_map = nullptr;

  static Slice of(Job& job, const FsaView& view, Range range) {
    std::vector<Bound> bounds{{0, 0}, {std::ssize(view.arc_offsets) - 1, std::ssize(view.arcs)}};
    if (range.size() < all_of(view).size()) bounds = read_bounds(job, view, range);
    const Bound begin = bounds.front();
    return {.arcs = view.arcs.data() + begin.arc,
            .outputs = view.is_transducer ? view.outputs.data() + begin.arc : nullptr,
            .state_offsets = view.state_offsets.data() + range.first,
            .arc_offsets = view.arc_offsets.data() + begin.state,
            .members = range.size(),
            .first = begin,
            .size = {bounds.back().state - begin.state, bounds.back().arc - begin.arc}};
  }

  static Slice of(Job& job, const Result& result) {
    Slice slice = of(job, result.view(), all_of(result.view()));
    slice.first_map = result.arrays().first_map;
    slice.second_map = result.arrays().second_map;
    return slice;
  }
};

inline Part part_of(Scratch& scratch, const FsaView& view, Range range) {
  Job& job = scratch.job();
  const Slice slice = Slice::of(job, view, range);
  const Index members = job.checked_count(slice.members, "automata");
  const Index states = job.checked_count(slice.size.state, "states");
  const Index arcs = job.checked_count(slice.size.arc, "arcs");
  auto* state_starts = scratch.take<Index>(members + 1);
  auto* arc_starts = scratch.take<Index>(states + 1);
  auto* members_of_arcs = scratch.take<Index>(arcs);
  job.each(max_of(members, states) + 1, [=] __device__(Index at) {
    if (at <= members) {
      state_starts[at] = static_cast<Index>(slice.state_offsets[at] - slice.first.state);
    }
    if (at <= states) arc_starts[at] = static_cast<Index>(slice.arc_offsets[at] - slice.first.arc);
  });
  job.each(arcs, [=] __device__(Index arc) {
    const auto starts_by_then = [&](Index member) {
      return arc_starts[state_starts[member]] <= arc;
    };
    members_of_arcs[arc] = count_leading(members, starts_by_then) - 1;
  });
  return {members,    states,        arcs,         view.epsilon, slice.first.arc,
          slice.arcs, slice.outputs, state_starts, arc_starts,   members_of_arcs};
}

/// The slices as one batch. In a transducer, an acceptor's outputs are its labels.
inline Result join(Job& job, std::span<const Slice> slices, const Kind& kind) {
  std::int64_t members = 0;
  Bound total{0, 0};
  for (const Slice& slice : slices) {
    members += slice.members;
    total = {total.state + slice.size.state, total.arc + slice.size.arc};
  }
  Result result(job, kind, members, total.state, total.arc);
  const Arrays to = result.arrays();
  std::int64_t member = 0;
  Bound place{0, 0};
  for (const Slice& slice : slices) {
    const std::int64_t most = max_of(max_of(slice.members, slice.size.state) + 1, slice.size.arc);
    job.each(most, [=] __device__(std::int64_t at) {
      if (at <= slice.members) {
        to.state_offsets[member + at] = slice.state_offsets[at] - slice.first.state + place.state;
      }
      if (at <= slice.size.state) {
        to.arc_offsets[place.state + at] = slice.arc_offsets[at] - slice.first.arc + place.arc;
      }
      if (at >= slice.size.arc) return;
      to.write(place.arc + at, slice.arcs[at],
               slice.outputs != nullptr ? slice.outputs[at] : slice.arcs[at].label,
               slice.first_map != nullptr ? slice.first_map[at] : kNoArc,
               slice.second_map != nullptr ? slice.second_map[at] : kNoArc);
    });
    member += slice.members;
    place = {place.state + slice.size.state, place.arc + slice.size.arc};
  }
  return result;
}

/// Calls `work` on a whole batch or else, in order, on the halves of whatever does not fit.
inline void for_parts(std::int64_t members, const std::function<void(Range)>& work) {
  std::vector<Range> pending{{0, members}};
  while (!pending.empty()) {
    const Range range = pending.back();
    pending.pop_back();
    try {
      work(range);
    } catch (const DoesNotFit&) {
      if (range.size() <= 1) throw;
      const std::int64_t middle = range.first + range.size() / 2;
      pending.push_back({middle, range.last});
      pending.push_back({range.first, middle});
    }
  }
}

/// A batch of results, from `make` on each of its parts.
inline Fsa make_in_parts(Job& job, std::int64_t members, const Kind& kind, ArcMaps* arc_maps,
                         const std::function<Result(Range, const Kind&)>& make) {
  std::vector<Result> results;
  for_parts(members, [&](Range range) {
    results.push_back(make(range, range.size() == members ? kind : kind.passing()));
  });
  if (results.size() == 1) return results[0].hand_over(job, arc_maps);
  std::vector<Slice> slices;
  slices.reserve(results.size());
  for (const Result& result : results) slices.push_back(Slice::of(job, result));
  return join(job, slices, kind).hand_over(job, arc_maps);
}

}  // namespace pathsum::detail::gpu::automata
