// Stands in for CUB's header. The scan is one launch of one thread, whose accesses are checked.
#pragma once

#include <cstddef>

#include "cub/one_thread.cuh"

// NOLINTBEGIN(readability-identifier-naming)
namespace cub {

struct DeviceScan {
  static constexpr int kMaxThreads = 1;

  const int* in;
  int* out;
  int count;

  void operator()() const {
    for (int at = 0, sum = 0; at < count; ++at) {
      const int value = in[at];
      out[at] = sum;
      sum += value;
    }
  }

  static cudaError_t ExclusiveSum(const void* memory, std::size_t& bytes, const int* values,
                                  int* sums, int size, cudaStream_t stream) {
    return size_or_run(memory, bytes, DeviceScan{values, sums, size}, stream);
  }
};

}  // namespace cub
// NOLINTEND(readability-identifier-naming)
