// The steps of steps.h on a GPU, a thread for each utterance.
#include "core/cuda/launch.cuh"
#include "loss/mmi/steps.h"

namespace pathsum::detail::mmi {
namespace {

template <class Step>
struct ForEachUtterance {
  static constexpr int kMaxThreads = 128;

  Step step;

  PATHSUM_DEVICE void operator()() const {
    const std::int64_t at = gpu::block_index() * kMaxThreads + gpu::thread_index();
    if (at < step.count) step(at);
  }
};

template <class Step>
void launch(const Call& call, Device device, const Step& step) {
  using Kernel = ForEachUtterance<Step>;
  gpu::Queue(device, call.context().stream)
      .launch(ceil_div(step.count, Kernel::kMaxThreads), Kernel::kMaxThreads, Kernel{step});
}

}  // namespace

void run_cuda(const Call& call, Device device, const Gate& step) { launch(call, device, step); }
void run_cuda(const Call& call, Device device, const Conclusion& step) {
  launch(call, device, step);
}

}  // namespace pathsum::detail::mmi
