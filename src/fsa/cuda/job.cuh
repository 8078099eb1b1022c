// One call's work on a GPU: its stream, its memory, and loops over whole arrays.
#pragma once

#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/bisect.h"
#include "core/buffer.h"
#include "core/cuda/launch.cuh"
#include "core/gpu.h"
#include "core/strides.h"

namespace pathsum::detail::gpu::automata {

/// Numbers the states or the arcs that are worked on at once.
using Index = std::int32_t;
inline constexpr Index kNone = -1;
inline constexpr std::int64_t kMostIndices = std::numeric_limits<Index>::max() - 1;

/// The type that CUDA's 64-bit atomics take.
using Word = unsigned long long;

/// A smaller share of the batch may fit.
class DoesNotFit : public LimitError {
 public:
  using LimitError::LimitError;
};

/// Thrown to leave a call to the host.
struct NeedsHost : std::exception {};

template <class Work>
auto unless_host_is_needed(Work work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const NeedsHost&) {
    return std::nullopt;
  }
}

template <class Count, class Body>
struct Each {
  static constexpr int kMaxThreads = 256;

  Count count;
  Body body;

  PATHSUM_DEVICE void operator()() const {
    const std::int64_t index = block_index() * thread_count() + thread_index();
    if (index < count) body(static_cast<Count>(index));
  }
};

class Job {
 public:
  Job(const Call& call, Device device);

  const Call& call() const { return budget_.call(); }
  Device device() const { return device_; }
  const Queue& queue() const { return queue_; }
  int multiprocessors() const;
  std::int64_t available_bytes() const { return budget_.available(); }

  /// Charges the budget for as long as the result lives. Throws DoesNotFit.
  std::shared_ptr<void> hold(std::int64_t bytes, const char* what);
  /// Charged memory from the caller's allocator, which must not outlive the job.
  std::shared_ptr<void> borrow(std::int64_t bytes, const char* what);
  /// Throws DoesNotFit if an Index cannot number so many of `what`.
  Index checked_count(std::int64_t count, const char* what) const;

  /// Queues `body(index)` for each index below `count`, on a thread of its own.
  template <class Count, class Body>
  void each(Count count, Body body) const {
    using Kernel = Each<Count, Body>;
    const auto threads = min_of<std::int64_t>(Kernel::kMaxThreads, round_up(count, kWarp));
    queue_.launch(ceil_div(count, Kernel::kMaxThreads), static_cast<int>(threads),
                  Kernel{count, body});
  }

  void fill_bytes(void* to, int value, std::int64_t bytes) const;

  /// These wait for the stream.
  void copy(void* to, const void* from, std::int64_t bytes) const;
  void wait() const { gpu::wait(device_, queue_.stream()); }
  template <class T>
  std::vector<T> read(const T* values, std::int64_t count) const {
    std::vector<T> on_host(count);
    copy(on_host.data(), values, count * std::int64_t{sizeof(T)});
    return on_host;
  }
  template <class T>
  T read(const T* value) const {
    return read(value, 1)[0];
  }

  /// Throws if the caller wants the call to stop.
  void check_for_stop() const;

  /// Replaces each value by the sum of those before it.
  void sum_before(Index* values, std::int64_t count);
  /// A stable sort of pairs by the low `bits` of their keys, in place.
  void sort(std::uint64_t* keys, Index* values, Index count, int bits);

 private:
  Budget budget_;
  Device device_;
  Queue queue_;
};

/// Working arrays, which last as long as this does. Work on them may still be queued then.
class Scratch {
 public:
  /// `what` names the arrays if they outgrow the memory limit.
  Scratch(Job& job, const char* what) : job_(job), what_(what) {}

  Job& job() const { return job_; }

  template <class T>
  T* take(std::int64_t count) {
    blocks_.push_back(job_.borrow(count * std::int64_t{sizeof(T)}, what_));
    return static_cast<T*>(blocks_.back().get());
  }
  template <class T>
  T* zeros(std::int64_t count) {
    return filled<T>(count, 0);
  }
  /// Every bit is set, which makes an Index kNone.
  template <class T>
  T* nones(std::int64_t count) {
    return filled<T>(count, 0xff);
  }

  template <class T>
  const T* copy_of(std::span<const T> values) {
    T* copy = take<T>(std::ssize(values));
    job_.copy(copy, values.data(), static_cast<std::int64_t>(values.size_bytes()));
    return copy;
  }

  /// An array that is on the host, or already on the job's GPU, as one on that GPU.
  template <int Rank>
  View<Rank> on_gpu(View<Rank> view) {
    if (view.device.is_cuda()) return view;
    const Span span = span_of(view);
    const auto* first = static_cast<const std::byte*>(view.data) + span.begin;
    view.data = copy_of(std::span(first, span.size())) - span.begin;
    view.device = job_.device();
    return view;
  }

 private:
  template <class T>
  T* filled(std::int64_t count, int byte) {
    T* values = take<T>(count);
    job_.fill_bytes(values, byte, count * std::int64_t{sizeof(T)});
    return values;
  }

  Job& job_;
  const char* what_;
  std::vector<std::shared_ptr<void>> blocks_;
};

/// Any thread may raise it, and the host then reads it.
struct Flag {
  int* word;

  explicit Flag(Scratch& scratch) : word(scratch.zeros<int>(1)) {}

  PATHSUM_DEVICE void raise() const { atomicOr(word, 1); }
  bool is_raised(const Job& job) const { return job.read(word) != 0; }
};

}  // namespace pathsum::detail::gpu::automata
