// The recursion. A block takes one utterance in one direction, with a pair in each thread's
// registers and one barrier a frame. A target with more pairs than threads is swept in strips.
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

template <class Real>
struct SweepShared {
  /// Entry i is the label before thread i's pair. Frames use the two rows in turn.
  Wide<Real> labels_before[2][kMostSweepThreads + 1];
  gpu::PerWarp<double> sums;
};

/// One thread's pair, over the window's frames. Each frame waits for the one before it, so every
/// instruction here counts: threads past the last pair sweep a dead label rather than branch, and
/// only a `Striped` sweep looks after the edges between strips.
template <class Real, bool Striped>
class PairSweep {
 public:
  PATHSUM_DEVICE PairSweep(const Work<Real>& work, bool reversed, int pair)
      : steps_(work.places()), reversed_(reversed), edges_(work.edges(reversed)) {
    const int labels = work.plan.labels;
    const auto slot_at = [&](int at) { return work.plan.slots()[reversed ? labels - 1 - at : at]; };
    const std::int32_t slot = pair < labels ? slot_at(pair) : work.plan.class_count;
    repeats_ = pair > 0 && pair < labels && slot == slot_at(pair - 1);
    reads_edge_ = gpu::thread_index() == 0 && pair > 0;
    writes_edge_ = gpu::thread_index() == gpu::thread_count() - 1 && pair < labels;
    stores_ = pair <= labels && work.visit.keeps;

    const int first_place = reversed ? steps_ - 1 : 0;
    blank_emissions_ = work.emissions(first_place);
    label_emissions_ = blank_emissions_ + slot;
    emissions_step_ = reversed ? -work.emissions_pitch() : work.emissions_pitch();
    blanks_ = work.trellis(first_place, reversed) + pair;
    labels_ = blanks_ + work.pitch();
    trellis_step_ = reversed ? -4 * work.pitch() : 4 * work.pitch();
  }

  /// Every thread of the block must call this. There must be a frame to sweep.
  PATHSUM_DEVICE Pair<Real> run(Pair<Real> state, SweepShared<Real>& shared) {
    if (gpu::thread_index() == 0) {
      shared.labels_before[0][0] = shared.labels_before[1][0] = Wide<Real>::zero();
    }
    Batch next = fetch(0);
    int first = 0;
    for (; first + kDepth <= steps_; first += kDepth) {
      const Batch now = next;
      next = fetch(first + kDepth);
      PATHSUM_UNROLL
      for (int ahead = 0; ahead < kDepth; ++ahead) {
        state = step(state, first + ahead, now.frames[ahead], shared.labels_before[ahead % 2]);
      }
      state = normalised(state);
    }
    PATHSUM_UNROLL
    for (int ahead = 0; ahead < kDepth - 1; ++ahead) {
      if (first + ahead >= steps_) break;
      state = step(state, first + ahead, next.frames[ahead], shared.labels_before[ahead % 2]);
    }
    return normalised(state);
  }

 private:
  /// Inputs are fetched this many frames ahead, to hide the latency of memory. It must be even.
  static constexpr int kDepth = kIsFloat<Real> ? 4 : 2;

  struct Inputs {
    Wide<Real> blank;
    Wide<Real> label;
    Wide<Real> edge;
  };
  struct Batch {
    Inputs frames[kDepth];
  };

  /// Past the end, this reads the last frame again.
  PATHSUM_DEVICE Batch fetch(int first) const {
    Batch batch;
    PATHSUM_UNROLL
    for (int ahead = 0; ahead < kDepth; ++ahead) {
      const int index = first + ahead;
      const std::int64_t offset = std::int64_t{min_of(index, steps_ - 1)} * emissions_step_;
      batch.frames[ahead] = {blank_emissions_[offset], label_emissions_[offset],
                             Wide<Real>::zero()};
      if (Striped && reads_edge_ && index < steps_) batch.frames[ahead].edge = edges_[index];
    }
    return batch;
  }

  PATHSUM_DEVICE Pair<Real> step(const Pair<Real>& state, int index, const Inputs& in,
                                 Wide<Real>* labels_before) {
    labels_before[gpu::thread_index() + 1] = state.label;
    if (Striped && reads_edge_) labels_before[0] = in.edge;
    __syncthreads();
    const Wide<Real> before = labels_before[gpu::thread_index()];
    if (Striped && writes_edge_)
      edges_[index] = state.label;  // the old one was read before the barrier

    const Pair<Real> inflow = advance(state, before, repeats_);
    const Pair<Real> emitted = emit(inflow, in.blank, in.label);
    if (stores_) {
      *blanks_ = select(reversed_, inflow.blank, emitted.blank);
      *labels_ = select(reversed_, inflow.label, emitted.label);
    }
    blanks_ += trellis_step_;
    labels_ += trellis_step_;
    return emitted;
  }

  int steps_;
  bool reversed_;
  Wide<Real>* edges_;
  bool repeats_;
  bool reads_edge_;
  bool writes_edge_;
  bool stores_;
  const Wide<Real>* blank_emissions_;
  const Wide<Real>* label_emissions_;
  int emissions_step_;
  Wide<Real>* blanks_;
  Wide<Real>* labels_;
  std::int64_t trellis_step_;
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

/// If `is_last_task`, warps with no pair return early, and their threads must then exit.
template <class Real>
PATHSUM_DEVICE void sweep(const Work<Real>& work, bool reversed, bool is_last_task,
                          SweepShared<Real>& shared) {
  const int labels = work.plan.labels;
  const std::int64_t window = work.visit.window;
  const bool tallies = !reversed && work.visit.is_first;
  if (tallies) tally_offset(work, shared);
  if (is_last_task && gpu::warp_index() * kWarp > labels) return;

  const bool starts = window == (reversed ? work.layout.windows - 1 : 0);
  for (int strip = 0; strip <= labels && !work.plan.is_too_short(); strip += gpu::thread_count()) {
    const int pair = strip + gpu::thread_index();
    Pair<Real> state{pair == 0 ? Wide<Real>::one() : Wide<Real>::zero(), Wide<Real>::zero()};
    if (!starts && pair <= labels)
      state = (reversed ? work.states(0) : checkpoint(work, window))[pair];
    if (work.places() > 0) {
      state = labels < gpu::thread_count()
                  ? PairSweep<Real, false>(work, reversed, pair).run(state, shared)
                  : PairSweep<Real, true>(work, reversed, pair).run(state, shared);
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
    const Work<Real> work = this->work_of(gpu::block_index() >> (directions_of(this->visit) - 1));
    const bool reversed = work.visit.keeps && gpu::block_index() % 2 == 1;
    if (work.plan.is_valid) sweep(work, reversed, true, shared);
  }
};

}  // namespace pathsum::detail::ctc
