// The last kernels of the forward phase.
#pragma once

#include <cstdint>

#include "loss/ctc/cuda/emissions.cuh"
#include "loss/ctc/cuda/occupancy.cuh"
#include "loss/ctc/cuda/sweep.cuh"

namespace pathsum::detail::ctc {

/// A block redoes one utterance in doubles, if floats were not enough for it. The host cannot know
/// whether any needs it, so this is one launch, which nearly always ends at once.
struct Redo {
  static constexpr int kMaxThreads = 256;
  using Shared = SweepShared<double>;

  Job job;
  Layout layout;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const std::int64_t member = gpu::block_index();
    if (job.tallies[member].status != Status::imprecise) return;
    const bool needs_occupancy = job.results.needs_occupancy();
    for (std::int64_t index = 0; index < Visit::count(layout.windows, needs_occupancy); ++index) {
      const Work<double> work{job, layout, Visit::at(index, layout.windows, needs_occupancy),
                              member, job.plan(member)};
      for (int place = gpu::warp_index(); place < work.places(); place += gpu::warp_count()) {
        compute_emissions(work, place);
      }
      __syncthreads();
      for (int direction = 0; direction < directions_of(work.visit); ++direction)
        sweep(work, direction == 1, false, shared);
      __syncthreads();
      for (int place = gpu::warp_index(); work.visit.keeps && place < layout.window;
           place += gpu::warp_count()) {
        deliver_frame(work, place);
      }
      __syncthreads();
    }
  }
};

struct Reduce {
  static constexpr int kMaxThreads = 256;
  using Shared = gpu::PerWarp<double>;

  const double* terms;
  std::int64_t count;
  MutableVector loss;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    double sum = 0;
    for (std::int64_t at = gpu::thread_index(); at < count; at += kMaxThreads) sum += terms[at];
    sum = gpu::block_fold<gpu::Sum>(sum, shared);
    if (gpu::thread_index() == 0) store_real(loss, 0, sum);
  }
};

}  // namespace pathsum::detail::ctc
