// What the CPU back end needs from each instruction set.
#pragma once

#include <cstdint>

#include "core/parallel.h"
#include "loss/transducer/gradient.h"
#include "loss/transducer/problem.h"

namespace pathsum::detail::transducer {

/// What a node costs in the sum, in the units of `Worker`.
inline constexpr std::int64_t kWorkOfNode = 8;

struct Kernels {
  /// Part 1, for the rows that `place_of` numbers `first` up to `last`.
  void (*fill_cells)(const Problem&, std::int64_t first, std::int64_t last);
  /// The workspace that `sum_paths` needs.
  std::int64_t (*bytes)(const Grid&);
  /// Part 2, for one utterance.
  void (*sum_paths)(const Problem&, std::int64_t utterance, void* workspace, Worker&);
  /// Part 3, for the rows numbered `first` up to `last`.
  void (*write_gradient)(const Backward&, std::int64_t first, std::int64_t last);
};

}  // namespace pathsum::detail::transducer
