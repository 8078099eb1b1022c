// Totals and their gradients, the best path and pruning, which all start from backward distances.
// The files of the same names on the host say what each computes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fsa/cuda/connect.cuh"
#include "fsa/cuda/distance.cuh"
#include "pathsum/paths.h"

namespace pathsum::detail::gpu::automata {

struct PathSums {
  Flow forward;
  /// kNoPath for an arc that lies on no complete path. The functions below overwrite them.
  double* arc_scores;
  Distances backward;
};

/// `given` is on the GPU, and counts arcs over the whole batch.
inline PathSums sum_paths(Scratch& scratch, const Part& part, Semiring semiring,
                          const std::optional<Vector>& given = {}) {
  Job& job = scratch.job();
  const Flow forward = forward_flow(scratch, part);
  auto* scores = scratch.take<double>(part.arc_count);
  Scratch passing(job, "the search for useful states");
  auto* is_open = passing.take<bool>(part.arc_count);
  const Flag has_bad_score(passing);
  const bool is_given = given.has_value();
  const Vector others = given.value_or(Vector());
  job.each(part.arc_count, [=] __device__(Index arc) {
    scores[arc] = is_given ? load_real(others, part.first_arc + arc) : part.arcs[arc].score;
    if (!fits_an_arc(scores[arc])) has_bad_score.raise();
    is_open[arc] = static_cast<float>(scores[arc]) != kImpossible;
  });
  if (is_given && has_bad_score.is_raised(job)) throw NeedsHost{};
  close_useless(job, part, forward, is_open);
  job.each(part.arc_count, [=] __device__(Index arc) {
    if (!is_open[arc]) scores[arc] = kNoPath;
  });
  return {forward, scores, distances_along(scratch, part, forward.reversed(), scores, semiring)};
}

/// Makes each state's arcs sum to 0. The log sum is taken off in two steps, so that a state's
/// probabilities add up to 1 even where its distance is too huge to hold their differences.
inline void push_scores(const Job& job, const Part& part, const PathSums& sums, Semiring semiring) {
  job.each(part.arc_count, [=] __device__(Index arc) {
    double& score = sums.arc_scores[arc];
    if (score == kNoPath) return;
    const Tally& source = sums.backward.tallies[part.source(arc)];
    score = pushed_score(score, sums.backward.scores[part.destination(arc)], source.best());
    if (semiring == Semiring::log) score -= source.excess();
  });
}

/// For each state on a complete path, the way that the first of the best paths goes on from it.
struct BestArcs {
  const Index* lengths;
  const unsigned* arcs;

  PATHSUM_DEVICE Index length_of(const Part& part, Index member) const {
    return part.states_in(member) == 0 ? 0 : max_of(lengths[part.start_of(member)], 0);
  }
  /// Calls `action(position, arc)` along a member's path.
  template <class Action>
  PATHSUM_DEVICE void follow(const Part& part, Index member, Action action) const {
    const Index start = part.start_of(member);
    const Index length = length_of(part, member);
    for (Index position = 0, state = start; position < length; ++position) {
      const auto arc = static_cast<Index>(arcs[state]);
      action(position, arc);
      state = start + part.arcs[arc].destination;
    }
  }
};

/// Of arcs that tie, it is the one with the fewest to follow, and then the earliest.
inline BestArcs best_arcs(Scratch& scratch, const Part& part, const PathSums& sums) {
  const Job& job = scratch.job();
  push_scores(job, part, sums, Semiring::tropical);
  auto* is_best = scratch.take<bool>(part.arc_count);
  job.each(part.arc_count, [=] __device__(Index arc) { is_best[arc] = sums.arc_scores[arc] == 0; });
  const Index* lengths = depths_along(scratch, part, sums.forward.against, is_best);
  auto* arcs = scratch.nones<unsigned>(part.states);
  job.each(part.arc_count, [=] __device__(Index arc) {
    if (is_best[arc] && lengths[part.source(arc)] == lengths[part.destination(arc)] + 1) {
      atomicMin(&arcs[part.source(arc)], static_cast<unsigned>(arc));
    }
  });
  return {lengths, arcs};
}

inline Result best_chains(Job& job, const Part& part, const Kind& kind) {
  Scratch scratch(job, "the best paths");
  const BestArcs best = best_arcs(scratch, part, sum_paths(scratch, part, Semiring::tropical));
  auto* arc_starts = scratch.take<Index>(part.members + 1);
  auto* state_starts = scratch.take<Index>(part.members + 1);
  job.each(part.members + 1, [=] __device__(Index member) {
    arc_starts[member] = member < part.members ? best.length_of(part, member) : 0;
    state_starts[member] = arc_starts[member] == 0 ? 0 : arc_starts[member] + 1;
  });
  job.sum_before(arc_starts, part.members + 1);
  job.sum_before(state_starts, part.members + 1);
  const Index states = job.read(state_starts + part.members);
  Result result(job, kind, part.members, states, job.read(arc_starts + part.members));
  const Arrays to = result.arrays();
  job.each(part.members + 1, [=] __device__(Index member) {
    const Index first_state = state_starts[member];
    const Index first_arc = arc_starts[member];
    to.state_offsets[member] = first_state;
    if (member == 0) to.arc_offsets[0] = 0;
    if (member == part.members || state_starts[member + 1] == first_state) return;
    best.follow(part, member, [&](Index position, Index arc) {
      to.write(first_arc + position,
               {position, position + 1, part.arcs[arc].label, part.arcs[arc].score},
               part.output(arc), part.first_arc + arc);
      to.arc_offsets[first_state + position + 1] = first_arc + position + 1;
    });
    to.arc_offsets[state_starts[member + 1]] = arc_starts[member + 1];
  });
  return result;
}

inline Result within_beam(Job& job, const Part& part, double beam, const Kind& kind) {
  Scratch scratch(job, "the states' distances");
  const PathSums sums = sum_paths(scratch, part, Semiring::tropical);
  push_scores(job, part, sums, Semiring::tropical);
  const double* reaching =
      distances_along(scratch, part, sums.forward, sums.arc_scores, Semiring::tropical).scores;
  auto* is_open = scratch.take<bool>(part.arc_count);
  job.each(part.arc_count, [=] __device__(Index arc) {
    is_open[arc] = is_within(beam, reaching[part.source(arc)] + sums.arc_scores[arc]);
  });
  return trimmed(job, part, sums.forward, is_open, kind);
}

/// Turns the sums' scores into how often a path is expected to take each arc.
inline void count_arcs(Job& job, const Part& part, const PathSums& sums, Semiring semiring) {
  Scratch scratch(job, "the gradient");
  double* counts = sums.arc_scores;
  if (semiring == Semiring::log) {
    push_scores(job, part, sums, semiring);
    const double* visits = distances_along(scratch, part, sums.forward, counts, semiring).scores;
    job.each(part.arc_count, [=] __device__(Index arc) {
      counts[arc] = exp_of(visits[part.source(arc)] + counts[arc]);
    });
  } else {
    const BestArcs best = best_arcs(scratch, part, sums);
    job.fill_bytes(counts, 0, part.arc_count * std::int64_t{sizeof(double)});
    job.each(part.members, [=] __device__(Index member) {
      best.follow(part, member, [&](Index, Index arc) { counts[arc] = 1; });
    });
  }
}

/// Writes doubles that are on the GPU into `array`, which may be on the host, from `first` on.
inline void store_from_gpu(const Job& job, const double* values, std::int64_t count,
                           const MutableVector& array, std::int64_t first) {
  if (array.device.is_cuda()) {
    job.each(count, [=] __device__(std::int64_t at) { store_real(array, first + at, values[at]); });
    return;
  }
  const std::vector<double> on_host = job.read(values, count);
  for (std::int64_t at = 0; at < count; ++at) store_real(array, first + at, on_host[at]);
}

/// Given scores must be on the GPU.
inline std::vector<double> totals_of(Job& job, const Part& part, const TotalScoreOptions& options) {
  Scratch scratch(job, "the states' distances");
  const PathSums sums = sum_paths(scratch, part, options.semiring, options.scores);
  auto* totals = scratch.take<double>(part.members);
  job.each(part.members, [=] __device__(Index member) {
    const bool is_empty = part.states_in(member) == 0;
    totals[member] = is_empty ? kNoPath : sums.backward.scores[part.start_of(member)];
  });
  if (options.gradient) {
    count_arcs(job, part, sums, options.semiring);
    store_from_gpu(job, sums.arc_scores, part.arc_count, *options.gradient, part.first_arc);
  }
  return job.read(totals, part.members);
}

}  // namespace pathsum::detail::gpu::automata
