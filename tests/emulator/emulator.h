// What a test can ask of the CUDA emulator. See docs/emulator.md.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pathsum::emulator {

/// One kernel launch that ran to its end. Accesses are those to global or shared memory.
struct Launch {
  std::string kernel;  ///< the struct's name, without namespaces
  int device = 0;
  std::uintptr_t stream = 0;
  std::int64_t blocks = 0;
  int threads_per_block = 0;
  std::int64_t active_threads = 0;  ///< threads that made an access
  double busiest_share = 0;         ///< the busiest thread's share of the accesses
  double coalescing = 1;  ///< global bytes requested, over those of the 32-byte sectors touched
};

struct Activity {
  std::vector<Launch> launches;
  int host_waits = 0;  ///< synchronisations, calls of cudaFree, and copies to or from the host
  std::int64_t peak_bytes = 0;  ///< on both devices, earlier allocations included
};

/// What has happened since the last call.
Activity take_activity();

/// The calling thread's device, 0 or 1.
int current_device();
void set_current_device(int device);

/// Restarts the sequence that orders blocks and threads.
void set_seed(std::uint64_t seed);

/// Makes one allocation fail, after so many have succeeded. A negative count calls that off.
void fail_allocation(std::int64_t after);

}  // namespace pathsum::emulator
