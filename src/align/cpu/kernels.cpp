// Compiled once per instruction set.
#include "align/cpu/kernels.h"

#include "core/simd_rows.h"

namespace pathsum::detail {
namespace PATHSUM_ISA {
namespace {

using namespace alignment;
using Doubles = Vec<double>;
constexpr int kWidth = kLanes<double>;

PATHSUM_INLINE Doubles pick(const double* emissions, const std::int32_t* slots) {
  return [&]<int... I>(std::integer_sequence<int, I...>) PATHSUM_INLINE_LAMBDA {
    return Doubles{emissions[static_cast<std::uint32_t>(slots[I])]...};
  }(std::make_integer_sequence<int, kWidth>{});
}

template <bool HasJumps>
PATHSUM_INLINE void sweep_frame(const Sweep& work, const double* emissions, double* labels,
                                double* blanks) {
  const Node first = work.first;
  const std::int64_t count = work.last - first;
  const std::int32_t* slots = work.lanes.slots + first;
  const double* label_gates = work.lanes.label_gates + first;
  const double* blank_gates = HasJumps ? work.lanes.blank_gates + first : nullptr;
  double* next_labels = labels + work.to_next_row;
  double* next_blanks = blanks + work.to_next_row;
  const std::int64_t jump_count = HasJumps ? work.jump_count : 0;

  for (std::int64_t at = 0; at < jump_count; ++at) {
    const Jump& jump = work.jumps[at];
    work.jump_scores[at] =
        jump.from < first ? -kInfinity<double> : labels[jump.from - first] + jump.score;
  }
  const auto blank_score = splat<Doubles>(emissions[work.blank_slot]);
  auto earlier = splat<Doubles>(-kInfinity<double>);
  for (std::int64_t at = 0; at < count; at += kWidth) {
    const Doubles label = load<double>(labels + at);
    const Doubles blank = load<double>(blanks + at);
    const Doubles before = slide<kWidth - 1>(earlier, label);
    earlier = label;
    const Doubles into_blank = HasJumps ? before + load<double>(blank_gates + at) : before;
    const Doubles into_label = before + load<double>(label_gates + at);
    store(next_blanks + at, max_of(blank, into_blank) + blank_score);
    store(next_labels + at, max_of(max_of(label, blank), into_label) + pick(emissions, slots + at));
  }
  for (std::int64_t at = 0; at < jump_count; ++at) {
    const Jump& jump = work.jumps[at];
    const double score = work.jump_scores[at];
    double& blank = next_blanks[jump.to - first];
    double& label = next_labels[jump.to - first];
    blank = max_of(blank, score + emissions[work.blank_slot]);
    label = max_of(label, score + jump.label_gate + emissions[jump.slot]);
  }
}

void sweep(const Sweep& work) {
  for (std::int64_t frame = 0; frame < work.frames; ++frame) {
    const double* emissions = work.emissions + frame * work.slot_count;
    double* labels = work.labels + frame * work.to_next_row;
    double* blanks = work.blanks + frame * work.to_next_row;
    work.lanes.blank_gates == nullptr ? sweep_frame<false>(work, emissions, labels, blanks)
                                      : sweep_frame<true>(work, emissions, labels, blanks);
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
