// What the CPU back end needs from each instruction set.
#pragma once

#include <cstdint>

#include "align/problem.h"

namespace pathsum::detail::alignment {

/// A way into a node that the vectors do not take: any but a free one from the node before.
struct Jump {
  Node from;
  Node to;
  std::int32_t slot;  ///< of the label that it leads to
  float score;
  float label_gate;  ///< -inf if it must go through the blank
};

/// A chain, as arrays that can be read a vector at a time. Gates are 0 or -inf.
struct Lanes {
  const std::int32_t* slots;  ///< where each node's label is in a frame of `Sweep::emissions`
  const double* label_gates;  ///< from the label before, straight to the node's label
  const double* blank_gates;  ///< from there to its blank; null if they are all 0
};

/// Takes the nodes from `first` up to `last` through some frames. Earlier nodes count as -inf.
struct Sweep {
  Lanes lanes;
  Node first;
  Node last;
  const Jump* jumps;  ///< those into these nodes
  std::int64_t jump_count;
  double* jump_scores;  ///< room for one for each

  const double* emissions;  ///< [frames, slot_count]
  std::int64_t slot_count;
  std::int32_t blank_slot;
  std::int64_t frames;

  double* labels;
  double* blanks;
  std::int64_t to_next_row;  ///< 0 to work in place
};

/// Whether reading all of a frame, in vectors, is quicker than picking out so many columns.
PATHSUM_INLINE bool reads_in_bulk(const Problem& problem, std::int64_t columns) {
  return problem.scores.strides[2] == 1 && problem.scores.shape[2] <= 3 * columns;
}

struct Kernels {
  void (*sweep)(const Sweep&);
  /// Writes `count` frames of the columns' scores, less their priors, `stride` apart. Null
  /// `columns` stands for them all.
  void (*gather)(const Frames&, std::int64_t first, std::int64_t count, const Label* columns,
                 std::int64_t column_count, double* emissions, std::int64_t stride);
  void (*summarise)(const Problem&, std::int64_t utterance, std::int64_t first, std::int64_t count,
                    const Label* columns, std::int64_t column_count, FrameSummary* summaries);
};

}  // namespace pathsum::detail::alignment
