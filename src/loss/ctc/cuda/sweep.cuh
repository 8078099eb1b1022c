// The recursion. A block takes one utterance in one direction, with a pair in each thread's
// registers. A target with more pairs than threads is swept in strips.
//
// A pair needs only the label before it, so the warps need not keep step. Each runs one round of
// frames behind the warp before it, which leaves its last label for those frames in shared memory.
// That costs one barrier a round, where a barrier a frame would take as long as the arithmetic.
//
// The backward sweep is the forward one on the reversed frames and labels, so that the two can run
// side by side. It stores each state before the frame's emission, which the forward one includes.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "loss/ctc/cuda/job.cuh"

namespace pathsum::detail::ctc {

inline constexpr int kMostSweepThreads = 512;

/// Emissions are fetched a round ahead, so a round must outlast the latency of memory.
template <class Real>
inline constexpr int kFramesPerRound = kIsFloat<Real> ? 8 : 4;

template <class Real>
struct SweepShared {
  /// Entry w has the label before warp w's first pair. Rounds use the two halves in turn.
  Wide<Real> edges[2][kMostSweepThreads / kWarp + 1][kFramesPerRound<Real>];
  gpu::PerWarp<double> sums;
};

/// One thread's pair, over the window's frames. Each frame waits for the one before it, so every
/// instruction here counts: a warp's threads past the last pair sweep a dead label rather than
/// branch.
template <class Real, bool Reversed>
class PairSweep {
 public:
  PATHSUM_DEVICE PairSweep(const Work<Real>& work, int strip)
      : steps_(work.places()), stores_(work.visit.keeps), strip_edges_(work.edges(Reversed)) {
    const int labels = work.plan.labels;
    const int pair = strip + gpu::thread_index();
    const auto slot_at = [&](int at) { return work.plan.slots()[Reversed ? labels - 1 - at : at]; };
    const std::int32_t slot = pair < labels ? slot_at(pair) : work.plan.class_count;
    repeats_ = pair > 0 && pair < labels && slot == slot_at(pair - 1);
    live_warps_ = min_of(gpu::warp_count(), (labels - strip) / kWarp + 1);
    follows_strip_ = strip > 0;
    precedes_strip_ = strip + gpu::thread_count() <= labels;

    blank_emissions_ = work.emissions(Reversed ? steps_ - 1 : 0);
    label_emissions_ = blank_emissions_ + slot;
    emissions_step_ = Reversed ? -work.emissions_pitch() : work.emissions_pitch();
    trellis_ = work.trellis(Reversed, 0, min_of(pair / kWarp, work.plan.chunks - 1)) + pair % kWarp;
  }

  /// Every thread of the block must call this. There must be a frame to sweep.
  PATHSUM_DEVICE Pair<Real> run(Pair<Real> state, SweepShared<Real>& shared) {
    const int warp = gpu::warp_index();
    const int lane = gpu::lane_index();
    const int rounds = (steps_ - 1) / kRound + 1;
    Inputs next = fetch(0);
    for (int round = -warp; round < rounds + live_warps_ - 1 - warp; ++round) {
      if (round >= 0 && round < rounds && warp < live_warps_) {
        const int first = round * kRound;
        const int count = min_of(kRound, steps_ - first);
        Wide<Real>* before = shared.edges[round % 2][warp];
        Wide<Real>* after = shared.edges[round % 2][warp + 1];
        const Inputs now = next;
        if (warp == 0 && lane < kRound) before[lane] = now.strip_edge;
        __syncwarp();
        if (round + 1 < rounds) {
          next = fetch(first + kRound);
          state = sweep_round(state, kRound, now, before, after);
        } else {
          state = sweep_round(state, count, now, before, after);
        }
        if (precedes_strip_ && warp == live_warps_ - 1) {
          __syncwarp();
          if (lane < count) strip_edges_[first + lane] = after[lane];
        }
      }
      __syncthreads();
    }
    return state;
  }

 private:
  static constexpr int kRound = kFramesPerRound<Real>;

  struct Inputs {
    Wide<Real> blanks[kRound];
    Wide<Real> labels[kRound];
    Wide<Real> strip_edge;  ///< lane i of the first warp has it for the round's frame i
  };

  /// For each round in turn. Past the end, this reads the last frame again.
  PATHSUM_DEVICE Inputs fetch(int first) {
    Inputs inputs;
    PATHSUM_UNROLL
    for (int frame = 0; frame < kRound; ++frame) {
      const int offset = min_of(frame, steps_ - 1 - first) * emissions_step_;
      inputs.blanks[frame] = blank_emissions_[offset];
      inputs.labels[frame] = label_emissions_[offset];
    }
    const int advance = min_of(kRound, steps_ - 1 - first) * emissions_step_;
    blank_emissions_ += advance;
    label_emissions_ += advance;
    const int thread = gpu::thread_index();
    const bool has_edge = follows_strip_ && thread < min_of(kRound, steps_ - first);
    inputs.strip_edge = has_edge ? strip_edges_[first + thread] : Wide<Real>::zero();
    return inputs;
  }

  PATHSUM_DEVICE Pair<Real> sweep_round(Pair<Real> state, int count, const Inputs& inputs,
                                        const Wide<Real>* before, Wide<Real>* after) {
    const int lane = gpu::lane_index();
    PATHSUM_UNROLL
    for (int frame = 0; frame < kRound; ++frame) {
      if (frame >= count) break;
      const Wide<Real> edge = before[frame];
      if (lane == kWarp - 1) after[frame] = state.label;
      const Wide<Real> neighbour{__shfl_up_sync(gpu::kAllLanes, state.label.mantissa, 1),
                                 __shfl_up_sync(gpu::kAllLanes, state.label.exponent, 1)};
      const Pair<Real> inflow = advance(state, select(lane == 0, edge, neighbour), repeats_);
      state = emit(inflow, inputs.blanks[frame], inputs.labels[frame]);
      if (stores_) {
        trellis_[frame * kTrellisStep] = Reversed ? inflow.blank : state.blank;
        trellis_[frame * kTrellisStep + kWarp] = Reversed ? inflow.label : state.label;
      }
    }
    if (stores_) trellis_ += count * kTrellisStep;
    return normalised(state);
  }

  int steps_;
  bool stores_;
  Wide<Real>* strip_edges_;
  bool repeats_;
  bool follows_strip_;
  bool precedes_strip_;
  int live_warps_;
  const Wide<Real>* blank_emissions_;
  const Wide<Real>* label_emissions_;
  int emissions_step_;
  Wide<Real>* trellis_;
};

/// The row of `Work::states` that holds the forward states at the start of a window after the
/// first.
template <class Real>
PATHSUM_DEVICE Pair<Real>* checkpoint(const Work<Real>& work, std::int64_t window) {
  return work.states(work.job.results.needs_occupancy() ? window : 1);
}

/// Adds the window's frames to the tally's offset. Every thread of the block must call this.
template <class Real>
PATHSUM_DEVICE void tally_offset(const Work<Real>& work, SweepShared<Real>& shared) {
  double offset = 0;
  for (int place = gpu::thread_index(); place < work.places(); place += gpu::thread_count()) {
    offset += work.offset(place);
    if (work.job.problem.from_logits) offset -= ::log(static_cast<double>(work.softmax(place).sum));
  }
  offset = gpu::block_fold<gpu::Sum>(offset, shared.sums);
  if (gpu::thread_index() != 0) return;
  Tally& tally = work.job.tallies[work.member];
  tally.offset = work.visit.window > 0 ? tally.offset + offset : offset;
}

/// For one thread, after the forward sweep of the last window.
template <class Real>
PATHSUM_DEVICE void record_outcome(const Work<Real>& work) {
  const Plan& plan = work.plan;
  Tally& tally = work.job.tallies[work.member];
  if (plan.is_too_short()) {
    work.job.record(work.member, plan,
                    outcome_of(tally.offset - kInfinity<double>, work.job.problem));
    return;
  }
  const Pair<Real>* last = checkpoint(work, work.layout.windows) + plan.labels;
  const Wide<Real> total =
      plan.labels == 0 ? last->blank : normalised(last->blank + last[-1].label);
  tally.total_exponent = total.exponent;
  work.job.record(work.member, plan, conclude(total, tally.offset, plan.frames, work.job.problem));
}

/// Every thread of the block must call this.
template <class Real>
PATHSUM_DEVICE void sweep(const Work<Real>& work, bool reversed, SweepShared<Real>& shared) {
  const int labels = work.plan.labels;
  const std::int64_t window = work.visit.window;
  const bool tallies = !reversed && work.visit.is_first;
  if (tallies) tally_offset(work, shared);

  const bool starts = window == (reversed ? work.layout.windows - 1 : 0);
  for (int strip = 0; strip <= labels && !work.plan.is_too_short(); strip += gpu::thread_count()) {
    const int pair = strip + gpu::thread_index();
    Pair<Real> state{pair == 0 ? Wide<Real>::one() : Wide<Real>::zero(), Wide<Real>::zero()};
    if (!starts && pair <= labels)
      state = (reversed ? work.states(0) : checkpoint(work, window))[pair];
    if (work.places() > 0) {
      state = reversed ? PairSweep<Real, true>(work, strip).run(state, shared)
                       : PairSweep<Real, false>(work, strip).run(state, shared);
    }
    if (pair <= labels) (reversed ? work.states(0) : checkpoint(work, window + 1))[pair] = state;
    __syncthreads();
  }
  if (tallies && window == work.layout.windows - 1 && gpu::thread_index() == 0)
    record_outcome(work);
}

template <class Real>
struct Sweep : Stage<Real> {
  static constexpr int kMaxThreads = kMostSweepThreads;
  using Shared = SweepShared<Real>;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const Work<Real> work = this->work_of(gpu::block_index() >> (this->visit.directions() - 1));
    const bool reversed = work.visit.keeps && gpu::block_index() % 2 == 1;
    if (work.plan.is_valid) sweep(work, reversed, shared);
  }
};

}  // namespace pathsum::detail::ctc
