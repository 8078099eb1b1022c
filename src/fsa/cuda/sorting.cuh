// Putting arcs and states in order.
#pragma once

#include <bit>
#include <cstdint>

#include "fsa/cuda/connect.cuh"
#include "fsa/cuda/distance.cuh"
#include "fsa/label_order.h"

namespace pathsum::detail::gpu::automata {

/// The bits that numbers up to `highest` need, and at least one.
inline int bits_for(Index highest) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(highest) | 1U));
}

inline Result with_sorted_arcs(Job& job, const Part& part, Side side, const Kind& kind) {
  Scratch scratch(job, "the order of the arcs");
  auto* order = scratch.take<Index>(part.arc_count);
  {
    Scratch passing(job, "the order of the arcs");
    auto* keys = passing.take<std::uint64_t>(part.arc_count);
    job.each(part.arc_count, [=] __device__(Index arc) {
      keys[arc] = sort_key(part.label_on(side, arc), part.epsilon, part.arcs[arc].destination);
      order[arc] = arc;
    });
    job.sort(keys, order, part.arc_count, 64);
    job.each(part.arc_count, [=] __device__(Index at) { keys[at] = part.source(order[at]); });
    job.sort(keys, order, part.arc_count, bits_for(part.states));
  }
  Result result(job, kind, part.members, part.states, part.arc_count);
  const Arrays to = result.arrays();
  job.each(max_of(part.members, part.states) + 1, [=] __device__(Index at) {
    if (at <= part.members) to.state_offsets[at] = part.state_starts[at];
    if (at <= part.states) to.arc_offsets[at] = part.arc_starts[at];
  });
  job.each(part.arc_count, [=] __device__(Index at) {
    to.write(at, part.arcs[order[at]], part.output(order[at]), part.first_arc + order[at]);
  });
  return result;
}

/// For each state of a member that is out of order, the most arcs on a path to it, loops aside.
/// For the other states it is at most 0.
inline const double* depths_if_out_of_order(Scratch& scratch, const Part& part, Flow forward,
                                            const bool* is_open) {
  Job& job = scratch.job();
  Scratch passing(job, "the order of the states");
  auto* is_out_of_order = passing.zeros<int>(part.members);
  job.each(part.arc_count, [=] __device__(Index arc) {
    if (is_open[arc] && part.arcs[arc].destination < part.arcs[arc].source) {
      atomicOr(&is_out_of_order[part.members_of_arcs[arc]], 1);
    }
  });
  auto* steps = passing.take<double>(part.arc_count);
  job.each(part.arc_count, [=] __device__(Index arc) {
    const bool counts = is_open[arc] && part.arcs[arc].destination != part.arcs[arc].source;
    steps[arc] = counts && is_out_of_order[part.members_of_arcs[arc]] != 0 ? 1 : kNoPath;
  });
  return distances_along(scratch, part, forward, steps, Semiring::tropical, false).scores;
}

inline Result top_sorted(Job& job, const Part& part, const Kind& kind) {
  Scratch scratch(job, "the order of the states");
  const Flow forward = forward_flow(scratch, part);
  auto* is_open = possible_arcs(scratch, part);
  close_useless(job, part, forward, is_open);
  const Kept kept = count_kept(scratch, part, is_open);
  auto* numbers = scratch.take<Index>(part.states);
  {
    Scratch passing(job, "the order of the states");
    const double* depths = depths_if_out_of_order(passing, part, forward, is_open);
    auto* keys = passing.take<std::uint64_t>(part.states);
    auto* order = passing.take<Index>(part.states);
    job.each(part.states, [=] __device__(Index state) {
      const std::uint64_t member = kept.has(state) ? part.member_of_state(state) : part.members;
      keys[state] = member << 32 | static_cast<std::uint64_t>(max_of(depths[state], 0.0));
      order[state] = state;
    });
    job.sort(keys, order, part.states, 32 + bits_for(part.members));
    job.each(part.states, [=] __device__(Index at) { numbers[order[at]] = at; });
  }
  return write_kept(job, part, kept, numbers, kind);
}

}  // namespace pathsum::detail::gpu::automata
