// What the stand-ins for CUB's device-wide functions share.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace cub {

template <class Kernel>
__global__ void run_on_one_thread(const Kernel kernel) {
  kernel();
}

/// As in CUB, a call without working memory only asks for some.
template <class Kernel>
cudaError_t size_or_run(const void* memory, std::size_t& bytes, const Kernel& kernel,
                        cudaStream_t stream) {
  constexpr std::size_t kWanted = 256;
  if (memory == nullptr) {
    bytes = kWanted;
    return cudaSuccess;
  }
  if (bytes < kWanted) return cudaErrorInvalidValue;
  const cudaLaunchConfig_t config{{}, {}, 0, stream};
  return cudaLaunchKernelEx(&config, run_on_one_thread<Kernel>, kernel);
}

}  // namespace cub
