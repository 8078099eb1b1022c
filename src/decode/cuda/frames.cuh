// Reading one frame's scores, by a whole block.
#pragma once

#include "core/element.h"
#include "decode/cuda/team.cuh"
#include "decode/errand.h"
#include "decode/frame_rules.h"

namespace pathsum::detail::decode {

PATHSUM_DEVICE float float_at(const Matrix& scores, std::int64_t frame, std::int64_t column) {
  return static_cast<float>(
      load_real(scores.data, scores.dtype, frame * scores.strides[0] + column * scores.strides[1]));
}

/// Writes log-probabilities to the errand's row, and gives the highest.
PATHSUM_DEVICE float read_row(const Errand& errand, std::int32_t frame, Team& team) {
  const auto classes = static_cast<int>(errand.scores.shape[1]);
  float* row = errand.arrays.row;
  const auto top = static_cast<float>(team.highest_of(
      classes, [&](int at) { return row[at] = float_at(errand.scores, frame, at); }));
  if (!errand.from_logits || top == kImpossible) return top;
  double sum = 0;
  Team::for_own(0, classes, [&](int at) { sum += share_of_softmax(row[at] - top); });
  const auto normaliser = static_cast<float>(log(team.sum(sum)));
  Team::for_own(0, classes, [&](int at) { row[at] = row[at] - top - normaliser; });
  __syncthreads();
  return 0 - normaliser;
}

/// `found` is in shared memory.
PATHSUM_DEVICE std::span<const LiveLabel> find_live(const Errand& errand, Label blank, float top,
                                                    int& found, Team& team) {
  const auto classes = static_cast<int>(errand.scores.shape[1]);
  const LegArrays& arrays = errand.arrays;
  const double beam = errand.pruning.beam;
  const float least = least_live_score(top, beam);
  const auto priority = [&](Label label) {
    const float score = arrays.row[label];
    return score >= least && label != blank ? priority_of(double{top} - score, beam, label)
                                            : kOutOfRunning;
  };
  if (gpu::thread_index() == 0) found = 0;
  __syncthreads();
  const Priority bound =
      team.bound_on_best(classes, most_live_labels(errand.pruning.max_active), beam, priority);
  Team::for_own(0, classes, [&](Label label) {
    if (priority(label) <= bound)
      arrays.unsorted[atomicAdd(&found, 1)] = {arrays.row[label], label};
  });
  __syncthreads();
  const int count = found;
  // There are seldom more than a few.
  Team::for_own(0, count, [&](int at) {
    const LiveLabel own = arrays.unsorted[at];
    int place = 0;
    for (int other = 0; other < count; ++other) place += is_better(arrays.unsorted[other], own);
    arrays.live[place] = own;
  });
  __syncthreads();
  return {arrays.live, static_cast<std::size_t>(count)};
}

}  // namespace pathsum::detail::decode
