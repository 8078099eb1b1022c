// Stands in for CUB's header. The sort is one launch of one thread, whose accesses are checked.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cub/one_thread.cuh"

// NOLINTBEGIN(readability-identifier-naming)
namespace cub {

template <class T>
struct DoubleBuffer {
  T* d_buffers[2];
  int selector = 0;

  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() const { return d_buffers[selector]; }
};

/// A counting sort for each digit, from one buffer to the other.
struct DeviceRadixSort {
  static constexpr int kMaxThreads = 1;
  static constexpr int kDigitBits = 11;

  DoubleBuffer<std::uint64_t> keys;
  DoubleBuffer<int> values;
  int count;
  int begin_bit;
  int end_bit;

  void operator()() const {
    for (int bit = begin_bit, from = keys.selector; bit < end_bit; bit += kDigitBits, from ^= 1) {
      const int digits = 1 << (end_bit - bit < kDigitBits ? end_bit - bit : kDigitBits);
      const std::uint64_t* unsorted = keys.d_buffers[from];
      int ends[1 << kDigitBits] = {};
      for (int at = 0; at < count; ++at) ++ends[unsorted[at] >> bit & (digits - 1)];
      for (int digit = 1; digit < digits; ++digit) ends[digit] += ends[digit - 1];
      for (int at = count - 1; at >= 0; --at) {
        const std::uint64_t key = unsorted[at];
        const int place = --ends[key >> bit & (digits - 1)];
        keys.d_buffers[from ^ 1][place] = key;
        values.d_buffers[from ^ 1][place] = values.d_buffers[from][at];
      }
    }
  }

  static cudaError_t SortPairs(const void* memory, std::size_t& bytes,
                               DoubleBuffer<std::uint64_t>& both_keys,
                               DoubleBuffer<int>& both_values, int size, int first_bit,
                               int last_bit, cudaStream_t stream) {
    const DeviceRadixSort kernel{both_keys, both_values, size, first_bit, last_bit};
    const int passes = memory == nullptr ? 0 : (last_bit - first_bit + kDigitBits - 1) / kDigitBits;
    both_keys.selector ^= passes % 2;
    both_values.selector ^= passes % 2;
    return size_or_run(memory, bytes, kernel, stream);
  }
};

}  // namespace cub
// NOLINTEND(readability-identifier-naming)
