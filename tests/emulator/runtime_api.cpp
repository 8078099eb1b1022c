// The CUDA runtime's calls, and those of emulator.h. Work is done at once, whatever its stream.
#include <cuda_runtime.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "emulator.h"
#include "fault.h"
#include "grid.h"

namespace pathsum::emulator {
namespace {

struct Machine {
  std::mutex mutex;
  Hardware hardware;
  Activity activity;
  std::int64_t allocations_before_failure = -1;
};

/// Never destroyed, because static objects may still free device memory.
Machine& the_machine() {
  static auto* const machine = new Machine;
  return *machine;
}

struct HostThread {
  int device = 0;
  cudaError_t pending = cudaSuccess;    // until cudaGetLastError
  cudaError_t diagnosed = cudaSuccess;  // the error that `diagnostic` explains
  std::string diagnostic;
};
thread_local HostThread host_thread;

cudaError_t record(cudaError_t error, const char* diagnostic) {
  host_thread.diagnostic = diagnostic;
  return host_thread.pending = host_thread.diagnosed = error;
}

/// Does `work` with the machine to itself. A Fault comes back as `error`.
template <class Work>
cudaError_t attempt(cudaError_t error, Work work) {
  try {
    Machine& machine = the_machine();
    const std::scoped_lock lock(machine.mutex);
    work(machine);
    return cudaSuccess;
  } catch (const Fault& fault) {
    return record(error, fault.what());
  } catch (const std::bad_alloc&) {
    return record(cudaErrorMemoryAllocation, "out of memory");
  }
}

cudaError_t count_wait() {
  return attempt(cudaErrorInvalidValue, [](Machine& machine) { ++machine.activity.host_waits; });
}

cudaMemcpyKind direction(bool from_host, bool to_host) {
  if (from_host) return to_host ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
  return to_host ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, const KernelCall& call) {
  const cudaError_t refusal =
      attempt(cudaErrorInvalidConfiguration, [&](Machine&) { check_launch_limits(config, call); });
  if (refusal != cudaSuccess) return refusal;
  return attempt(cudaErrorLaunchFailure, [&](Machine& machine) {
    Grid grid(machine.hardware, host_thread.device, config, call);
    machine.activity.launches.push_back(grid.run());
  });
}

Activity take_activity() {
  Machine& machine = the_machine();
  const std::scoped_lock lock(machine.mutex);
  return std::exchange(machine.activity, {{}, 0, machine.hardware.memory.bytes_in_use()});
}

int current_device() { return host_thread.device; }

void set_current_device(int device) {
  if (device < 0 || device >= kDevices) {
    fail("invalid device ordinal ", device, ": there are ", kDevices, " devices");
  }
  host_thread.device = device;
}

void set_seed(std::uint64_t seed) {
  Machine& machine = the_machine();
  const std::scoped_lock lock(machine.mutex);
  machine.hardware.random.seed(seed);
}

void fail_allocation(std::int64_t after) {
  Machine& machine = the_machine();
  const std::scoped_lock lock(machine.mutex);
  machine.allocations_before_failure = after;
}

}  // namespace pathsum::emulator

using namespace pathsum::emulator;

cudaError_t cudaGetLastError() { return std::exchange(host_thread.pending, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaSuccess) return "no error";
  return error == host_thread.diagnosed ? host_thread.diagnostic.c_str() : "an earlier error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = 2;  // multiprocessors: few, since every thread of a grid takes time to start
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return attempt(cudaErrorInvalidDevice, [&](Machine&) { set_current_device(device); });
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return attempt(cudaErrorInvalidValue, [&](Machine& machine) {
    DeviceMemory& memory = machine.hardware.memory;
    if (machine.allocations_before_failure-- == 0) throw std::bad_alloc();
    *pointer = memory.allocate(current_device(), bytes);
    machine.activity.peak_bytes = std::max(machine.activity.peak_bytes, memory.bytes_in_use());
  });
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}

cudaError_t cudaFree(void* pointer) {
  count_wait();
  return cudaFreeAsync(pointer, nullptr);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t /*stream*/) {
  return attempt(cudaErrorInvalidValue,
                 [&](Machine& machine) { machine.hardware.memory.free(pointer); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  if (bytes == 0) return cudaSuccess;
  return attempt(cudaErrorInvalidValue, [&](Machine& machine) {
    DeviceMemory& memory = machine.hardware.memory;
    const cudaMemcpyKind actual =
        direction(memory.find(from) == nullptr, memory.find(to) == nullptr);
    if (kind != cudaMemcpyDefault && kind != actual) {
      fail("the copy's pointers do not match its direction");
    }
    memory.copy(to, from, bytes);
    if (actual != cudaMemcpyDeviceToDevice) ++machine.activity.host_waits;
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t /*stream*/) {
  if (bytes == 0) return cudaSuccess;
  return attempt(cudaErrorInvalidValue,
                 [&](Machine& machine) { machine.hardware.memory.fill(to, value, bytes); });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = reinterpret_cast<cudaStream_t>(new char);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete reinterpret_cast<char*>(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return count_wait(); }
cudaError_t cudaDeviceSynchronize() { return count_wait(); }
