// Feeding utterances from scores on a GPU: the host's side of leg.h.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "decode/utterance.h"

namespace pathsum::detail::decode {

/// The GPU that they are all on, if there is one and the search should run there.
std::optional<Device> gpu_to_search_on(std::span<const Matrix> scores);

/// Some more frames of an utterance.
struct Chunk {
  Utterance* utterance;
  Matrix scores;
};

/// Throws if a score is NaN or +inf. There must be a chunk.
void check_on_gpu(const Call& call, std::span<const Chunk> chunks, Device device);

struct GpuEvents {
  /// Before an utterance is first changed.
  std::function<void()> on_change = {};
  /// If this is given, the utterances end with their chunks. It gets the indices of those that have
  /// just been closed, and may destroy them.
  std::function<void(std::span<const std::int64_t>)> on_closed = {};
};

/// The utterances must have this setup, and the chunks must have been checked. They are searched in
/// waves, as many at a time as fit the call's memory limit.
void feed_on_gpu(const Call& call, const Setup& setup, std::span<const Chunk> chunks, Device device,
                 const GpuEvents& events);

}  // namespace pathsum::detail::decode
