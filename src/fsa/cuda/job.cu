// This is the only file that includes CUB, which is slow to compile.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "core/workspace.h"
#include "fsa/cuda/job.cuh"

namespace pathsum::detail::gpu::automata {
namespace {

/// CUB's functions are called once to size their working memory, and again to work.
template <class Run>
void with_working_memory(Job& job, const char* action, Run run) {
  std::size_t bytes = 0;
  check(run(nullptr, bytes), action);
  const std::shared_ptr<void> memory = job.borrow(static_cast<std::int64_t>(bytes), action);
  check(run(memory.get(), bytes), action);
}

}  // namespace

Job::Job(const Call& call, Device device)
    : budget_(call), device_(device), queue_(device, call.context().stream) {
  if (call.context().stop.stop_requested()) throw Cancelled();
}

int Job::multiprocessors() const {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device_.index()),
        "counting the GPU's multiprocessors");
  return count;
}

std::shared_ptr<void> Job::hold(std::int64_t bytes, const char* what) {
  try {
    return std::make_shared<Held>(budget_, bytes, what);
  } catch (const LimitError& error) {
    throw DoesNotFit(error.what());
  }
}

std::shared_ptr<void> Job::borrow(std::int64_t bytes, const char* what) {
  struct Borrowed {
    std::shared_ptr<void> charge;
    Workspace memory;
  };
  const auto borrowed = std::make_shared<Borrowed>(
      Borrowed{hold(bytes + Workspace::kOverhead, what), Workspace(call(), bytes, device_)});
  return {borrowed, borrowed->memory.data()};
}

Index Job::checked_count(std::int64_t count, const char* what) const {
  if (count > kMostIndices) {
    call().fail<DoesNotFit>("there are ", count, " ", what, ", but the limit on a GPU is ",
                            kMostIndices, "; work on the CPU");
  }
  return static_cast<Index>(count);
}

void Job::fill_bytes(void* to, int value, std::int64_t bytes) const {
  if (bytes == 0) return;
  check(cudaMemsetAsync(to, value, static_cast<std::size_t>(bytes), queue_.stream()),
        "filling an array");
}

void Job::copy(void* to, const void* from, std::int64_t bytes) const {
  if (bytes > 0) copy_and_wait(to, from, static_cast<std::size_t>(bytes), device_, queue_.stream());
}

void Job::check_for_stop() const {
  const Context& context = call().context();
  if (context.stop.stop_requested()) throw Cancelled();
  if (context.progress) context.progress(0);  // which may throw; what is left to do is not known
}

void Job::sum_before(Index* values, std::int64_t count) {
  with_working_memory(*this, "summing an array", [&](void* memory, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(memory, bytes, values, values, static_cast<Index>(count),
                                         queue_.stream());
  });
}

void Job::sort(std::uint64_t* keys, Index* values, Index count, int bits) {
  if (count == 0) return;
  const char* action = "sorting an array";
  Scratch scratch(*this, action);
  cub::DoubleBuffer<std::uint64_t> both_keys(keys, scratch.take<std::uint64_t>(count));
  cub::DoubleBuffer<Index> both_values(values, scratch.take<Index>(count));
  with_working_memory(*this, action, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_values, count, 0, bits,
                                           queue_.stream());
  });
  const auto copy_back = [&]<class T>(T* to, const T* from) {
    if (to == from) return;
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToDevice, queue_.stream()),
          action);
  };
  copy_back(keys, both_keys.Current());
  copy_back(values, both_values.Current());
}

}  // namespace pathsum::detail::gpu::automata
