// Stands in for CUDA's header: the part of the runtime API that pathsum uses. The functions have
// C++ linkage, so they cannot be confused with those of a real runtime in the same process.
#pragma once

#include <cmath>
#include <cstddef>
#include <type_traits>
#include <typeinfo>

#include "intrinsics.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,modernize-macro-to-enum)
#define CUDART_VERSION 12000

#define __host__
#define __device__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __forceinline__ inline __attribute__((always_inline))
// Flattened, or the linker could give a kernel an uninstrumented copy of an inline function.
#define __global__ __attribute__((flatten))

struct dim3 {
  // NOLINTNEXTLINE(misc-explicit-constructor): as in CUDA
  constexpr dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1)
      : x(across), y(down), z(deep) {}
  unsigned x, y, z;
};

enum cudaError_t : short {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidDevice = 101,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
};

enum cudaMemcpyKind : char {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

enum cudaDeviceAttr : char { cudaDevAttrMultiProcessorCount = 16 };

/// Never dereferenced, so a test may pass any number as a stream.
using cudaStream_t = struct CUstream_st*;

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
};

cudaError_t cudaGetLastError();
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMalloc(void** pointer, std::size_t bytes);
cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream = nullptr);
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream = nullptr);
cudaError_t cudaStreamCreate(cudaStream_t* stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaDeviceSynchronize();

namespace pathsum::emulator {

/// A kernel with its argument, their types erased.
struct KernelCall {
  void (*run)(const void* closure);
  const void* closure;
  std::size_t closure_bytes;
  std::size_t argument_bytes;
  const std::type_info* type;
  int max_threads;
};

cudaError_t launch(const cudaLaunchConfig_t& config, const KernelCall& call);

}  // namespace pathsum::emulator

/// Takes only kernels of the form in core/cuda/launch.cuh, and runs them before it returns.
template <class Kernel>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*function)(Kernel),
                               const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel>, "CUDA copies arguments byte by byte");
  const struct Closure {
    void (*function)(Kernel);
    Kernel kernel;
  } closure{function, kernel};
  const auto run = [](const void* erased) {
    const auto& call = *static_cast<const Closure*>(erased);
    call.function(call.kernel);
  };
  return pathsum::emulator::launch(*config, {run, &closure, sizeof(closure), sizeof(Kernel),
                                             &typeid(Kernel), Kernel::kMaxThreads});
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,modernize-macro-to-enum)
