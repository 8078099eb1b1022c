// Arrays on the emulated GPU.
#pragma once

#include <memory>
#include <vector>

#include "core/gpu.h"

namespace pathsum {

inline constexpr Device kGpu = Device::cuda(0);

template <class T>
std::shared_ptr<void> on_gpu(const std::vector<T>& values) {
  const std::size_t bytes = values.size() * sizeof(T);
  std::shared_ptr<void> block = detail::gpu::allocate(bytes, kGpu);
  detail::gpu::copy_and_wait(block.get(), values.data(), bytes, kGpu, nullptr);
  return block;
}

}  // namespace pathsum
