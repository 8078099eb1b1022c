// Stands in for a model that runs on a GPU: it leaves logits there, on a stream of its own.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>

class LogitsOnGpu {
 public:
  /// The copy is only queued, as a model's last kernel would be.
  explicit LogitsOnGpu(std::span<const float> logits) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));
    stream_.reset(stream);
    void* data = nullptr;
    check(cudaMalloc(&data, logits.size_bytes()));
    data_.reset(data);
    check(
        cudaMemcpyAsync(data, logits.data(), logits.size_bytes(), cudaMemcpyHostToDevice, stream));
  }

  const float* data() const { return static_cast<const float*>(data_.get()); }
  cudaStream_t stream() const { return stream_.get(); }

 private:
  static void check(cudaError_t status) {
    if (status != cudaSuccess)
      throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
  }

  template <class T>
  using Owned = std::unique_ptr<T, cudaError_t (*)(T*)>;

  Owned<std::remove_pointer_t<cudaStream_t>> stream_{nullptr, cudaStreamDestroy};
  Owned<void> data_{nullptr, cudaFree};
};
