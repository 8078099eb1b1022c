// What the threads of a searching block do together. Every thread must call each of these, and gets
// the same result, which does not depend on their order.
#pragma once

#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "decode/errand.h"

namespace pathsum::detail::decode {

/// Lower is better: how far something is behind the best, to about 1e-6, and then its index.
using Priority = unsigned long long;
inline constexpr Priority kOutOfRunning = ~Priority{0};
inline constexpr Priority kAnyPriority = kOutOfRunning - 1;

PATHSUM_DEVICE Priority priority_of(double behind, double beam, int index) {
  // From here on a float's bits rise evenly over a usual beam, which suits a histogram.
  constexpr float kOrigin = 16;
  const auto bits = bit_cast<std::uint32_t>(static_cast<float>(min_of(behind, beam) + kOrigin));
  return Priority{bits - bit_cast<std::uint32_t>(float{kOrigin})} << 32 |
         static_cast<std::uint32_t>(index);
}

/// It lives in shared memory, and needs no initialising.
class Team {
 public:
  template <class Action>
  PATHSUM_DEVICE static void for_own(int first, int end, Action action) {
    for (int at = first + gpu::thread_index(); at < end; at += kThreads) action(at);
  }

  PATHSUM_DEVICE double highest(double value) { return gpu::block_fold<gpu::Max>(value, reals_); }
  PATHSUM_DEVICE double sum(double value) { return gpu::block_fold<gpu::Sum>(value, reals_); }
  PATHSUM_DEVICE std::int64_t highest(std::int64_t value) {
    return gpu::block_fold<gpu::Max>(value, wholes_);
  }
  PATHSUM_DEVICE gpu::Prefix<int> prefix(int value) {
    return gpu::block_prefix_sum(value, counts_);
  }
  PATHSUM_DEVICE gpu::Prefix<std::int64_t> prefix(std::int64_t value) {
    return gpu::block_prefix_sum(value, wholes_);
  }

  /// The highest of `value(at)` for `at` below `count`, or -inf.
  template <class Value>
  PATHSUM_DEVICE double highest_of(int count, Value value) {
    double own = -kInfinity<double>;
    for_own(0, count, [&](int at) { own = max_of<double>(value(at), own); });
    return highest(own);
  }

  /// Keeps, in order and in place, the items for which `edit(at, item)` holds, as that leaves them.
  /// Gives their number, and each item's new index in `numbers` unless that is null.
  template <class T, class Edit>
  PATHSUM_DEVICE int keep_if(T* items, int count, std::int32_t* numbers, Edit edit) {
    int kept = 0;
    for (int first = 0; first < count; first += kThreads) {
      const int at = first + gpu::thread_index();
      T item{};
      if (at < count) item = items[at];
      const bool is_kept = at < count && edit(at, item);
      const auto [before, total] = prefix(is_kept ? 1 : 0);
      if (is_kept) items[kept + before] = item;
      if (at < count && numbers != nullptr) numbers[at] = kept + before;
      kept += total;
    }
    __syncthreads();
    return kept;
  }

  /// A bound that just the `wanted` best of `priority(at)` are within, or kAnyPriority if there are
  /// no more than that in the running. They must come from `priority_of`, with this beam.
  template <class PriorityAt>
  PATHSUM_DEVICE Priority bound_on_best(int count, int wanted, double beam, PriorityAt priority) {
    if (count <= wanted) return kAnyPriority;
    Priority low = 0;
    // Each pass narrows the range from `low` on to one of its bins. There is a bin for each thread.
    for (int bits = 64 - __clz(static_cast<int>(priority_of(beam, beam, 0) >> 32));;) {
      const int shift = max_of(bits - kThreadBits, 0);
      bins_[gpu::thread_index()] = 0;
      __syncthreads();
      for_own(0, count, [&](int at) {
        const Priority above = priority(at) - low;
        if (above >> bits == 0) atomicAdd(&bins_[above >> shift], 1);
      });
      __syncthreads();
      const int own = bins_[gpu::thread_index()];
      const auto [before, total] = prefix(own);
      if (total <= wanted) return kAnyPriority;
      if (before < wanted && wanted <= before + own) last_ = {gpu::thread_index(), before, own};
      __syncthreads();
      low += static_cast<Priority>(last_.bin) << shift;
      wanted -= last_.before;
      if (wanted == last_.count) return low + (Priority{1} << shift) - 1;
      bits = shift;
    }
  }

 private:
  struct Bin {
    int bin;
    int before;
    int count;
  };

  gpu::PerWarp<double> reals_;
  gpu::PerWarp<std::int64_t> wholes_;
  gpu::PerWarp<int> counts_;
  int bins_[kThreads];
  Bin last_;
};

}  // namespace pathsum::detail::decode
