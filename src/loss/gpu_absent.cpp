// Stands in for the losses' CUDA files in a build without CUDA.
#include "core/gpu.h"
#include "loss/ctc/backends.h"
#include "loss/graph/backends.h"
#include "loss/mmi/steps.h"
#include "loss/priors/backends.h"
#include "loss/transducer/backends.h"

namespace pathsum::detail {

void ctc::forward_cuda(const Call&, const Problem&, const Batch&, const Results&, const Caller&) {
  gpu::fail_not_built();
}

void ctc::backward_cuda(const Call&, const Backward&) { gpu::fail_not_built(); }

void graph::sum_cuda(const Call&, const Problem&, const Work&) { gpu::fail_not_built(); }

void mmi::run_cuda(const Call&, Device, const Gate&) { gpu::fail_not_built(); }
void mmi::run_cuda(const Call&, Device, const Conclusion&) { gpu::fail_not_built(); }

void priors::sum_cuda(const Call&, const Problem&, const Counts&) { gpu::fail_not_built(); }

void transducer::forward_cuda(const Call&, const Problem&, std::int64_t) { gpu::fail_not_built(); }
void transducer::backward_cuda(const Call&, const Backward&) { gpu::fail_not_built(); }

}  // namespace pathsum::detail
