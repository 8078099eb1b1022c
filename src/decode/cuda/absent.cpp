// Stands in for launches.cu in a build without CUDA.
#include "core/gpu.h"
#include "decode/errand.h"

namespace pathsum::detail::decode {

void launch_wave(const Wave&, Device, void*) { gpu::fail_not_built(); }
void launch_check(std::span<const Matrix>, std::int32_t*, Device, void*) { gpu::fail_not_built(); }

}  // namespace pathsum::detail::decode
