// The resources that one call may use, and how it reports back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "pathsum/array.h"

namespace pathsum {

/// 4 GiB.
inline constexpr std::int64_t kDefaultMemoryLimit = std::int64_t{4} << 30;

/// Lends working memory, at any alignment. pathsum drops the pointer before the call returns, when
/// GPU work may still be queued, so GPU memory must be reused only in the order of the stream.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes, Device device)>;

/// What one call may use, and how it reports back. The default suits most calls.
struct Context {
  /// The most threads to use, the caller's included; 0 means every core the process may run on.
  int threads = 0;
  /// Bytes of working memory, on the device where the call works. Inputs and the caller's own
  /// arrays do not count, but an automaton or a model does while it is being made.
  std::int64_t memory_limit = kDefaultMemoryLimit;
  /// The `cudaStream_t` for GPU work; null means the default stream.
  void* stream = nullptr;
  /// For the losses, and for work on a GPU. Empty means the heap on the host and `cudaMallocAsync`
  /// on a GPU.
  Allocator allocator = {};
  /// A request makes work on the host throw `Cancelled` promptly.
  std::stop_token stop = {};
  /// Gets the fraction done, on the calling thread, during long work on the host. It may throw.
  std::function<void(double fraction)> progress = {};
  /// Gets warnings, on the calling thread. Empty means standard error.
  std::function<void(const std::string& message)> warning = {};
};

}  // namespace pathsum
