// Launching kernels. A kernel is a struct: its members are the arguments, and `operator()` is the
// body. It states `kMaxThreads`, and if it declares a `Shared` type, the body is given the block's
// one, uninitialised. Nothing here needs nvcc's syntax, so tests/emulator compiles the same source.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#include "core/lanes.h"
#include "pathsum/array.h"

#define PATHSUM_DEVICE __device__ __forceinline__

extern __shared__ __align__(16) unsigned char pathsum_shared_memory[];

namespace pathsum::detail::gpu {

inline constexpr int kWarp = 32;

/// Throws a DeviceError that names `action`, unless it succeeded.
void check(cudaError_t status, const char* action);

template <class Kernel>
concept UsesSharedMemory = requires { typename Kernel::Shared; };

template <class Kernel>
inline constexpr std::size_t kSharedBytes = 0;
template <UsesSharedMemory Kernel>
inline constexpr std::size_t kSharedBytes<Kernel> = sizeof(typename Kernel::Shared);

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kMaxThreads, 1)
    run(const __grid_constant__ Kernel kernel) {
  if constexpr (UsesSharedMemory<Kernel>) {
    kernel(*reinterpret_cast<typename Kernel::Shared*>(pathsum_shared_memory));
  } else {
    kernel();
  }
}

/// Makes a device current for as long as it lives, and queues work on one of its streams.
class Queue {
 public:
  Queue(Device device, void* stream);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  cudaStream_t stream() const { return stream_; }

  template <class Kernel>
  void launch(std::int64_t blocks, int threads, const Kernel& kernel) const {
    if (blocks == 0) return;
    const cudaLaunchConfig_t config = configure(blocks, threads, kSharedBytes<Kernel>);
    check(cudaLaunchKernelEx(&config, run<Kernel>, kernel), "launching a kernel");
  }

  /// Copies `count` words from the host, which may reuse them at once. They travel as kernel
  /// arguments, because a copy from ordinary host memory may wait for the stream.
  void upload(void* to, const void* words, std::int64_t count) const;

 private:
  cudaLaunchConfig_t configure(std::int64_t blocks, int threads, std::size_t shared_bytes) const;

  cudaStream_t stream_;
  int device_;
  int previous_device_ = 0;
};

PATHSUM_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
PATHSUM_DEVICE int thread_count() { return static_cast<int>(blockDim.x); }
PATHSUM_DEVICE int lane_index() { return thread_index() % kWarp; }
PATHSUM_DEVICE int warp_index() { return thread_index() / kWarp; }
PATHSUM_DEVICE int warp_count() { return thread_count() / kWarp; }
PATHSUM_DEVICE std::int64_t block_index() { return blockIdx.x; }

}  // namespace pathsum::detail::gpu
