// Which back ends this build holds.
#pragma once

#include <string>
#include <vector>

namespace pathsum {

/// One implementation of the kernels.
struct Backend {
  std::string name;    ///< "reference", "baseline", "avx2", "avx512" or "cuda"
  bool usable;         ///< whether this machine can run it
  std::string detail;  ///< for people: whether it is the one in use, or why it cannot be
};

/// The back ends that were built. In a build with CUDA this asks the driver for its GPUs.
std::vector<Backend> backends();

}  // namespace pathsum
