// The search's kernels. No block ever waits for another.
#include "decode/cuda/block_search.cuh"
#include "decode/walkers.h"

namespace pathsum::detail::decode {
namespace {

template <class Walker>
struct SearchLegs {
  static constexpr int kMaxThreads = kThreads;
  using Shared = SearchShared;

  Wave wave;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    if (gpu::thread_index() == 0) shared.errand = wave.errands[gpu::block_index()];
    __syncthreads();
    const Outcome outcome = BlockSearch<Walker>(wave, shared).run();
    if (gpu::thread_index() == 0) wave.outcomes[gpu::block_index()] = outcome;
  }
};

struct CheckScores {
  static constexpr int kMaxThreads = 256;
  using Shared = gpu::PerWarp<std::int64_t>;

  const Matrix* all_scores;
  std::int32_t* bad_frames;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const Matrix scores = all_scores[gpu::block_index()];
    const std::int64_t frames = scores.shape[0];
    std::int64_t first_bad = frames;
    for (std::int64_t frame = gpu::warp_index(); frame < frames; frame += gpu::warp_count()) {
      for (std::int64_t column = gpu::lane_index(); column < scores.shape[1];
           column += gpu::kWarp) {
        if (!(float_at(scores, frame, column) < kInfinity<float>))
          first_bad = min_of(frame, first_bad);
      }
    }
    first_bad = -gpu::block_fold<gpu::Max>(-first_bad, shared);
    if (gpu::thread_index() == 0)
      bad_frames[gpu::block_index()] =
          first_bad < frames ? static_cast<std::int32_t>(first_bad) : -1;
  }
};

}  // namespace

void launch_wave(const Wave& wave, Device device, void* stream) {
  const gpu::Queue queue(device, stream);
  visit_walker(wave.tables, wave.weights, nullptr, [&]<class Walker>(const Walker&) {
    queue.launch(std::ssize(wave.errands), kThreads, SearchLegs<Walker>{wave});
  });
}

void launch_check(std::span<const Matrix> scores, std::int32_t* bad_frames, Device device,
                  void* stream) {
  gpu::Queue(device, stream)
      .launch(std::ssize(scores), CheckScores::kMaxThreads, CheckScores{scores.data(), bad_frames});
}

}  // namespace pathsum::detail::decode
