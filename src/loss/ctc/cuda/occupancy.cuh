// A warp multiplies one frame's forward and backward states, and sums them by class.
#pragma once

#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "loss/ctc/cuda/gradient.cuh"
#include "loss/ctc/cuda/job.cuh"

namespace pathsum::detail::ctc {

/// Calls `visit(pair, paths through it)` for this lane's pair of each chunk that a path can touch.
template <class Real, class Visitor>
PATHSUM_DEVICE void for_lane_pairs(const Work<Real>& work, std::int64_t place, Visitor visit) {
  const int labels = work.plan.labels;
  const auto frame = static_cast<int>(work.frame(place));
  const Wide<Real>* alpha = work.trellis(place, false);
  const Wide<Real>* beta = work.trellis(place, true);
  const int lowest = max_of(labels - work.plan.frames + frame, 0);
  for (int first = lowest / kWarp * kWarp; first <= min_of(labels, frame); first += kWarp) {
    const int pair = first + gpu::lane_index();
    Pair<Real> paths{Wide<Real>::zero(), Wide<Real>::zero()};
    if (pair <= labels) paths.blank = alpha[pair] * beta[labels - pair];
    if (pair < labels)
      paths.label = alpha[work.pitch() + pair] * beta[work.pitch() + labels - 1 - pair];
    visit(pair, paths);
  }
}

/// Fills sums[class_count], which add up to 1. Lane k % 32 has the last word on sums[k].
template <class Real>
PATHSUM_DEVICE void sum_by_class(const Work<Real>& work, std::int64_t place, Real* sums) {
  const Plan& plan = work.plan;
  auto reference = static_cast<Exponent<Real>>(work.job.tallies[work.member].total_exponent);
  if (!has_exact_exponent(Wide<Real>{1, reference})) {
    // Exponents this large do not add exactly, so a frame's need not come near the total's.
    reference = Wide<Real>::zero().exponent;
    for_lane_pairs(work, place, [&](int, const Pair<Real>& paths) {
      reference = max_of(reference, max_of(paths.blank.exponent, paths.label.exponent));
    });
    reference = gpu::warp_fold<gpu::Max>(reference);
  }

  for (int k = gpu::lane_index(); k < plan.class_count; k += kWarp) sums[k] = 0;
  __syncwarp();
  Real blanks = 0;
  Real labels = 0;
  for_lane_pairs(work, place, [&](int pair, const Pair<Real>& paths) {
    const Merge merge = plan.merges()[pair];
    const Real label = relative_to(paths.label, reference);
    blanks += relative_to(paths.blank, reference);
    labels += label;
    const Real run =
        gpu::warp_running_sum(__shfl_sync(gpu::kAllLanes, label, merge.source), merge.reach);
    if (merge.slot != 0) sums[merge.slot] += run;
    __syncwarp();
  });
  blanks = gpu::warp_fold<gpu::Sum>(blanks);
  const Real inverse = 1 / (blanks + gpu::warp_fold<gpu::Sum>(labels));
  const bool is_float = real_dtype(work.job.problem.scores.dtype) == DType::float32;
  const Real least = is_float ? kFlushBelow<float> : kFlushBelow<Real>;
  for (int k = gpu::lane_index(); k < plan.class_count; k += kWarp) {
    const Real share = (k == 0 ? blanks : sums[k]) * inverse;
    sums[k] = share > least ? share : 0;
  }
}

/// Fills the frame's row of the tape or the gradient, be it padding or not.
template <class Real>
PATHSUM_DEVICE void deliver_frame(const Work<Real>& work, std::int64_t place) {
  const Plan& plan = work.plan;
  const Problem& problem = work.job.problem;
  const Results& results = work.job.results;
  const Status status = work.job.tallies[work.member].status;
  const std::int64_t frame = work.frame(place);
  if (place >= work.layout.window || frame >= problem.frames() || status == Status::imprecise)
    return;

  // The sweeps have no more use for this frame's emissions.
  Real* sums = nullptr;
  if (has_occupancy(status, plan.frames, frame, 1)) {
    sums = reinterpret_cast<Real*>(work.emissions(place));
    sum_by_class(work, place, sums);
  }
  visit_floating(problem.scores.dtype, [&]<class Element>(Element) {
    using Out = RealFor<Element>;
    if constexpr (sizeof(Out) <= sizeof(Real)) {
      if (results.gradient.data != nullptr) {
        const Row<Element> out = row_of<Element>(results.gradient, work.utterance(), frame);
        if (sums == nullptr) return gpu::fill(out, filler(status, plan.frames, frame, 1));
        write_gradient_row(
            out, row_or_null<Element>(problem.scores, problem.from_logits, work.utterance(), frame),
            work.softmax(place), sums, plan.classes(), plan.class_count, 1);
      } else if (sums != nullptr) {
        Out* row = results.tape.row<Out>(work.utterance(), frame, plan.class_count);
        for (int k = gpu::lane_index(); k < plan.class_count; k += kWarp)
          row[k] = static_cast<Out>(sums[k]);
        if (gpu::lane_index() != 0) return;
        row[plan.class_count] = static_cast<Out>(work.softmax(place).top);
        row[plan.class_count + 1] = static_cast<Out>(work.softmax(place).sum);
      }
    }
  });
}

template <class Real>
struct Occupancy : Stage<Real> {
  static constexpr int kMaxThreads = FrameGrid::kThreads;

  PATHSUM_DEVICE void operator()() const {
    const FrameGrid grid{this->layout.window};
    deliver_frame(this->work_of(grid.utterance()), grid.frame());
  }
};

}  // namespace pathsum::detail::ctc
