// What CTC's kernels are given, and how they divide their working memory.
//
// The host may not know the targets' lengths, and must not wait for them. So it reserves memory in
// chunks, each enough for one warp's pairs of states, and `Prepare` deals them out.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arena.h"
#include "core/cuda/launch.cuh"
#include "core/softmax.h"
#include "core/windows.h"
#include "loss/ctc/recursion.h"

namespace pathsum::detail::ctc {

using gpu::kWarp;

/// How one lane helps to sum a chunk's labels by class, in a fixed order. The lanes take the labels
/// sorted by slot, so that each class is a run.
struct alignas(8) Merge {
  std::int32_t slot;    ///< for the last lane of a class's run; otherwise 0
  std::int16_t source;  ///< the lane whose label this one takes
  std::int16_t reach;   ///< how many lanes of the run come before this one
};

/// Where each array starts in a single chunk's memory, in bytes. With n chunks, every array is n
/// times as long and starts n times as far in.
struct Layout {
  // These do not depend on the precision or the window.
  static constexpr std::int64_t kLabels = 0;
  static constexpr std::int64_t kSlots = kLabels + kWarp * sizeof(std::int32_t);
  static constexpr std::int64_t kClasses = kSlots + kWarp * sizeof(std::int32_t);
  static constexpr std::int64_t kMerges = kClasses + kWarp * sizeof(std::int32_t);

  /// A frame's emissions start on a multiple of this many, which is a whole sector of memory.
  static constexpr int kEmissionsAlignment = 4;

  std::int64_t window;
  std::int64_t windows;
  std::int64_t emissions;
  std::int64_t softmax;
  std::int64_t offsets;
  std::int64_t edges;
  std::int64_t states;
  std::int64_t trellis;
  std::int64_t bytes;

  template <class Real>
  static Layout of(std::int64_t frames, std::int64_t window, bool needs_occupancy) {
    Arena arena;
    const auto place = [&]<class T>(T, std::int64_t count) {
      const std::int64_t start = arena.used();
      arena.take<T>(count);
      return start;
    };
    place(std::byte{}, kMerges + kWarp * sizeof(Merge));
    const std::int64_t windows = Windows{frames, window}.count();
    return {.window = window,
            .windows = windows,
            .emissions = place(Wide<Real>{}, window * (kWarp + kEmissionsAlignment)),
            .softmax = place(Softmax<Real>{}, window),
            .offsets = place(double{}, window),
            .edges = place(Wide<Real>{}, 2 * window),
            .states = place(Pair<Real>{}, (needs_occupancy ? windows + 1 : 2) * kWarp),
            .trellis = place(Wide<Real>{}, needs_occupancy ? 4 * window * kWarp : 0),
            .bytes = arena.used()};
  }
};

/// One utterance, as `Prepare` found it.
struct Plan {
  std::byte* memory;
  std::int64_t first_chunk;
  std::int64_t first_id;  ///< an offset into `Job::ids`
  double least_prior;
  std::int32_t chunks;
  std::int32_t frames;
  std::int32_t labels;
  std::int32_t class_count;
  bool is_valid;

  /// Such an utterance has no slots, and is only searched for NaN.
  PATHSUM_DEVICE bool is_too_short() const { return labels > frames; }

  template <class T>
  PATHSUM_DEVICE T* array(std::int64_t start) const {
    return reinterpret_cast<T*>(memory + start * chunks);
  }
  PATHSUM_DEVICE std::int32_t* slots() const { return array<std::int32_t>(Layout::kSlots); }
  PATHSUM_DEVICE std::int32_t* classes() const { return array<std::int32_t>(Layout::kClasses); }
  PATHSUM_DEVICE Merge* merges() const { return array<Merge>(Layout::kMerges); }
};

/// What the forward sweep has found. It is apart from the plan, which the backward sweep is
/// reading.
struct Tally {
  double offset;
  double total_exponent;
  Status status;
};

/// A group of consecutive utterances that fit in memory together. Every view is on the GPU.
struct Job {
  Problem problem;
  Results results;
  Matrix ids;
  bool is_concatenated;
  Vector label_counts;  ///< null if trailing negative ids are padding
  Vector frame_counts;

  std::int64_t first_utterance;
  std::int64_t most_labels;  ///< in an utterance that is not too short
  std::int64_t chunk_bytes;
  std::byte* chunks;
  Plan* plans;     ///< [group]
  Tally* tallies;  ///< [group]
  double* terms;   ///< [batch], if the losses are to be reduced

  /// The pointer is made afresh, so that the compiler knows it for one to global memory.
  PATHSUM_DEVICE Plan plan(std::int64_t member) const {
    Plan found = plans[member];
    found.memory = chunks + found.first_chunk * chunk_bytes;
    return found;
  }

  PATHSUM_DEVICE std::int64_t id(const Plan& plan, std::int64_t position) const {
    return load_integer(ids.data, ids.dtype, plan.first_id + position * ids.strides[1]);
  }

  /// For one thread.
  PATHSUM_DEVICE void record(std::int64_t member, const Plan& plan, const Outcome& outcome) const {
    const std::int64_t utterance = first_utterance + member;
    const double term = results.term(outcome, problem.batch(), plan.labels);
    tallies[member].status = outcome.status;
    if (results.reduction == Reduction::none) {
      store_real(results.loss, utterance, term);
    } else {
      terms[utterance] = term;
    }
    if (results.tape.index != nullptr) {
      results.tape.header(utterance) = {outcome.status, plan.frames, plan.labels, plan.class_count};
    }
  }
};

/// A visit that keeps its states runs both sweeps.
PATHSUM_INLINE int directions_of(const Visit& visit) { return visit.keeps ? 2 : 1; }

/// One utterance during one visit. A frame's `place` is its position in the window.
template <class Real>
struct Work {
  const Job& job;
  const Layout& layout;
  Visit visit;
  std::int64_t member;  ///< of the group
  Plan plan;

  PATHSUM_DEVICE std::int64_t utterance() const { return job.first_utterance + member; }
  PATHSUM_DEVICE std::int64_t frame(std::int64_t place) const {
    return visit.window * layout.window + place;
  }
  /// How many of the window's frames the utterance has.
  PATHSUM_DEVICE int places() const {
    return static_cast<int>(max_of<std::int64_t>(0, min_of(layout.window, plan.frames - frame(0))));
  }
  PATHSUM_DEVICE std::int64_t pitch() const { return std::int64_t{plan.chunks} * kWarp; }

  PATHSUM_DEVICE int emissions_pitch() const {
    return static_cast<int>(round_up(plan.class_count + 1, Layout::kEmissionsAlignment));
  }

  /// [class_count + 1]. The last is the dead label's.
  PATHSUM_DEVICE Wide<Real>* emissions(std::int64_t place) const {
    return plan.array<Wide<Real>>(layout.emissions) + place * emissions_pitch();
  }
  PATHSUM_DEVICE Softmax<Real>& softmax(std::int64_t place) const {
    return plan.array<Softmax<Real>>(layout.softmax)[place];
  }
  /// The frame's part of the offset, but for the log of its softmax's sum.
  PATHSUM_DEVICE double& offset(std::int64_t place) const {
    return plan.array<double>(layout.offsets)[place];
  }
  /// [window]: what one strip of pairs hands to the next.
  PATHSUM_DEVICE Wide<Real>* edges(bool reversed) const {
    return plan.array<Wide<Real>>(layout.edges) + (reversed ? layout.window : 0);
  }
  /// [pitch]. Row 0 is the backward sweep's; the others are the forward sweep's checkpoints.
  PATHSUM_DEVICE Pair<Real>* states(std::int64_t row) const {
    return plan.array<Pair<Real>>(layout.states) + row * pitch();
  }
  /// [2][pitch]: a frame's blanks and then its labels, in the order of the sweep that stored them.
  PATHSUM_DEVICE Wide<Real>* trellis(std::int64_t place, bool reversed) const {
    return plan.array<Wide<Real>>(layout.trellis) + (4 * place + (reversed ? 2 : 0)) * pitch();
  }
};

/// The arguments of each kernel that runs once a visit.
template <class Real>
struct Stage {
  Job job;
  Layout layout;
  Visit visit;

  PATHSUM_DEVICE Work<Real> work_of(std::int64_t member) const {
    return {job, layout, visit, member, job.plan(member)};
  }
};

/// Kernels with a warp for each frame give an utterance whole blocks.
struct FrameGrid {
  static constexpr int kThreads = 256;
  static constexpr int kFramesPerBlock = kThreads / kWarp;

  std::int64_t frames;

  PATHSUM_INLINE unsigned blocks_per_utterance() const {
    return static_cast<unsigned>(ceil_div(frames, kFramesPerBlock));
  }
  PATHSUM_DEVICE std::int64_t utterance() const { return blockIdx.x / blocks_per_utterance(); }
  /// May be past the end.
  PATHSUM_DEVICE std::int64_t frame() const {
    return std::int64_t{blockIdx.x % blocks_per_utterance()} * kFramesPerBlock + gpu::warp_index();
  }
};

}  // namespace pathsum::detail::ctc
