// Stands in for cuda.cu in a build without CUDA.
#include "align/backends.h"
#include "core/gpu.h"

namespace pathsum::detail::alignment {

void solve_cuda(const Call&, const Problem&, std::span<Utterance>) { gpu::fail_not_built(); }

}  // namespace pathsum::detail::alignment
