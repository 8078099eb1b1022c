// A warp turns one frame's scores into emissions, so that the sweeps have no exp to wait for.
#pragma once

#include <cstdint>

#include "core/cuda/rows.cuh"
#include "loss/ctc/cuda/job.cuh"

namespace pathsum::detail::ctc {

template <class Real>
PATHSUM_DEVICE void compute_emissions(const Work<Real>& work, std::int64_t place) {
  const Plan& plan = work.plan;
  const Problem& problem = work.job.problem;
  visit_floating(problem.scores.dtype, [&]<class Element>(Element) {
    using Score = RealFor<Element>;
    if constexpr (sizeof(Score) <= sizeof(Real)) {
      const auto row = row_of<Element>(problem.scores, work.utterance(), work.frame(place));
      const auto softmax = problem.from_logits ? gpu::warp_softmax(row) : Softmax<Score>{0, 1};

      Score top = -kInfinity<Score>;
      const auto consider = [&](std::int64_t column) {
        const Score score = to_real(row[column]);
        top = max_of(is_nan(score) ? kInfinity<Score> : score, top);  // either makes the loss NaN
      };
      if (plan.is_too_short()) {
        consider(problem.blank);
        for (int at = gpu::lane_index(); at < plan.labels; at += kWarp)
          consider(work.job.id(plan, at));
      }
      for (int k = gpu::lane_index(); k < plan.class_count; k += kWarp) consider(plan.classes()[k]);
      const double centre = gpu::warp_fold<gpu::Max>(top);
      const double shift = dither<Real>(work.frame(place), plan.frames);

      for (int k = gpu::lane_index(); k < plan.class_count; k += kWarp) {
        const std::int32_t column = plan.classes()[k];
        const auto power = split_power<Real>((to_real(row[column]) - centre) -
                                             (problem.prior(column) - plan.least_prior + shift));
        work.emissions(place)[k] =
            wide_power(static_cast<Real>(power.whole), static_cast<Real>(power.fraction));
      }
      if (gpu::lane_index() == 0) {
        work.emissions(place)[plan.class_count] = Wide<Real>::zero();
        work.softmax(place) = {softmax.top, softmax.sum};
        work.offset(place) = (centre - softmax.top) - plan.least_prior + shift;
      }
    }
  });
}

template <class Real>
struct Emissions : Stage<Real> {
  static constexpr int kMaxThreads = FrameGrid::kThreads;

  PATHSUM_DEVICE void operator()() const {
    const FrameGrid grid{this->layout.window};
    const Work<Real> work = this->work_of(grid.utterance());
    if (work.plan.is_valid && grid.frame() < work.places()) compute_emissions(work, grid.frame());
  }
};

}  // namespace pathsum::detail::ctc
