// Compiled once per instruction set.
#include "align/cpu/kernels.h"

#include "core/simd_rows.h"

namespace pathsum::detail {
namespace PATHSUM_ISA {
namespace {

using namespace alignment;
using Doubles = Vec<double>;
constexpr int kWidth = kLanes<double>;

/// Lane i is scores[slots[i]].
PATHSUM_INLINE Doubles pick(const double* scores, const std::int32_t* slots) {
  return [&]<int... I>(std::integer_sequence<int, I...>) PATHSUM_INLINE_LAMBDA {
    return Doubles{scores[slots[I]]...};
  }(std::make_integer_sequence<int, kWidth>{});
}

/// Takes each vector of nodes through several frames while it is in registers. Jumps allow one.
template <int FrameCount, bool HasJumps>
PATHSUM_INLINE void sweep_vectors(const Sweep& work, const double* emissions, double* labels,
                                  double* blanks) {
  const std::int64_t count = work.last - work.first;
  const std::int32_t* slots = work.lanes.slots + work.first;
  const double* label_gates = work.lanes.label_gates + work.first;
  const double* blank_gates = HasJumps ? work.lanes.blank_gates + work.first : nullptr;
  const std::int64_t to_next_row = work.to_next_row;
  const double* frames[FrameCount];
  Doubles blank_scores[FrameCount];
  Doubles earlier[FrameCount];
  PATHSUM_UNROLL
  for (int frame = 0; frame < FrameCount; ++frame) {
    frames[frame] = emissions + frame * work.slot_count;
    blank_scores[frame] = splat<Doubles>(frames[frame][work.blank_slot]);
    earlier[frame] = splat<Doubles>(-kInfinity<double>);
  }
  for (std::int64_t at = 0; at < count; at += kWidth) {
    Doubles label = load<double>(labels + at);
    Doubles blank = load<double>(blanks + at);
    const Doubles label_gate = load<double>(label_gates + at);
    PATHSUM_UNROLL
    for (int frame = 0; frame < FrameCount; ++frame) {
      const Doubles emission = pick(frames[frame], slots + at);
      const Doubles before = slide<kWidth - 1>(earlier[frame], label);
      const Doubles into_blank = HasJumps ? before + load<double>(blank_gates + at) : before;
      earlier[frame] = label;
      label = max_of(max_of(label, blank), before + label_gate) + emission;
      blank = max_of(blank, into_blank) + blank_scores[frame];
    }
    store(labels + to_next_row + at, label);
    store(blanks + to_next_row + at, blank);
  }
}

PATHSUM_INLINE void sweep_with_jumps(const Sweep& work, const double* emissions, double* labels,
                                     double* blanks) {
  const Node first = work.first;
  for (std::int64_t at = 0; at < work.jump_count; ++at) {
    const Jump& jump = work.jumps[at];
    work.jump_scores[at] =
        jump.from < first ? -kInfinity<double> : labels[jump.from - first] + jump.score;
  }
  sweep_vectors<1, true>(work, emissions, labels, blanks);
  const double blank_score = emissions[work.blank_slot];
  for (std::int64_t at = 0; at < work.jump_count; ++at) {
    const Jump& jump = work.jumps[at];
    const double score = work.jump_scores[at];
    double& blank = blanks[work.to_next_row + jump.to - first];
    double& label = labels[work.to_next_row + jump.to - first];
    blank = max_of(blank, score + blank_score);
    label = max_of(label, score + jump.label_gate + emissions[jump.slot]);
  }
}

void sweep(const Sweep& work) {
  constexpr int kFramesAtOnce = 2;
  for (std::int64_t frame = 0; frame < work.frames;) {
    const double* emissions = work.emissions + frame * work.slot_count;
    double* labels = work.labels + frame * work.to_next_row;
    double* blanks = work.blanks + frame * work.to_next_row;
    if (work.jump_count > 0) {
      sweep_with_jumps(work, emissions, labels, blanks);
      ++frame;
    } else if (work.to_next_row == 0 && frame + kFramesAtOnce <= work.frames) {
      sweep_vectors<kFramesAtOnce, false>(work, emissions, labels, blanks);
      frame += kFramesAtOnce;
    } else {
      sweep_vectors<1, false>(work, emissions, labels, blanks);
      ++frame;
    }
  }
}

void gather_columns(const Frames& frames, std::int64_t first, std::int64_t count,
                    const Label* columns, std::int64_t column_count, double* emissions,
                    std::int64_t stride) {
  const Problem& problem = *frames.problem;
  visit_floating(problem.scores.dtype, [&]<class Element>(Element) {
    for (std::int64_t frame = 0; frame < count; ++frame) {
      const auto row = row_of<Element>(problem.scores, frames.utterance, first + frame);
      double* out = emissions + frame * stride;
      if (columns == nullptr) {
        const auto copy = [&](auto some) PATHSUM_INLINE_LAMBDA {
          some.write(Row<double>{out, 1, row.size}, some.of(row));
        };
        for_columns<double>(copy, row);
      } else {
        for (std::int64_t at = 0; at < column_count; ++at) out[at] = to_real(row[columns[at]]);
      }
      if (problem.priors == nullptr) continue;
      for (std::int64_t at = 0; at < column_count; ++at)
        out[at] -= problem.priors[columns == nullptr ? at : columns[at]];
    }
  });
}

template <class Element>
PATHSUM_INLINE bool is_all_valid(const Row<const Element>& row) {
  using Real = RealFor<Element>;
  auto top = splat<Vec<Real>>(0);
  const auto add = [&](auto some) PATHSUM_INLINE_LAMBDA {
    top = max_of(min_of(some.of(row), splat<Vec<Real>>(kInfinity<Real>)), top);
  };
  for_columns<Real>(add, row);
  return max_of_lanes(top) < kInfinity<Real>;
}

template <class Element>
PATHSUM_INLINE Label best_token_of(const Problem& problem, const Row<const Element>& row) {
  Label best = problem.blank;
  double best_score = 0;
  for (Label column = 0; column < row.size; ++column) {
    const double score = to_real(row[column]) - problem.prior(column);
    if ((score > best_score || best == problem.blank) && problem.is_token(column)) {
      best = column;
      best_score = score;
    }
  }
  return best;
}

void summarise(const Problem& problem, std::int64_t utterance, std::int64_t first,
               std::int64_t count, const Label* columns, std::int64_t column_count,
               FrameSummary* summaries) {
  const bool are_many = reads_in_bulk(problem, column_count);
  visit_floating(problem.scores.dtype, [&]<class Element>(Element) {
    for (std::int64_t frame = first; frame < first + count; ++frame) {
      const auto row = row_of<Element>(problem.scores, utterance, frame);
      bool is_valid = (are_many || problem.reads_whole_frames()) && is_all_valid(row);
      if (!is_valid && !problem.reads_whole_frames()) {
        is_valid = true;
        for (std::int64_t at = 0; at < column_count; ++at)
          is_valid &= to_real(row[columns[at]]) < kInfinity<double>;
      }
      FrameSummary& summary = summaries[frame] = {is_valid ? 0 : kNaN<double>, problem.blank};
      if (problem.from_logits)
        summary.normaliser += normaliser_of(softmax_of<RealFor<Element>>(row));
      if (problem.finds_best_tokens) summary.best_token = best_token_of(problem, row);
    }
  });
}

constexpr Kernels kKernels{sweep, gather_columns, summarise};

}  // namespace
}  // namespace PATHSUM_ISA

template <>
const alignment::Kernels& kernels_for<alignment::Kernels, Isa::PATHSUM_ISA>() {
  return PATHSUM_ISA::kKernels;
}

}  // namespace pathsum::detail
