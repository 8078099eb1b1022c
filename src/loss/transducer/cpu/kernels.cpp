// Compiled once per instruction set.
#include "loss/transducer/cpu/kernels.h"

#include "core/simd_rows.h"
#include "loss/transducer/cpu/solver.h"

namespace pathsum::detail {
namespace PATHSUM_ISA {
namespace {

using transducer::joiner_row;

/// Calls `visit(number, place, count)` for each run of the numbered rows that lies in one frame.
template <class Visit>
PATHSUM_INLINE void for_frames(const Dims<4>& shape, std::int64_t first, std::int64_t last,
                               Visit visit) {
  while (first < last) {
    const transducer::RowAt place = transducer::place_of(first, shape[1], shape[2]);
    const std::int64_t count = min_of(shape[2] - place.row, last - first);
    visit(first, place, count);
    first += count;
  }
}

void fill_cells(const transducer::Problem& problem, std::int64_t first, std::int64_t last) {
  const JoinerScores& scores = problem.joiner.scores;
  visit_floating(scores.dtype, [&]<class Element>(Element) {
    using Real = RealFor<Element>;
    const auto fill_run = [&](std::int64_t number, transducer::RowAt place, std::int64_t count) {
      const transducer::Box box = problem.grid.box(place.utterance);
      const transducer::Node start = problem.grid.first_node(box, place.frame);
      for (std::int64_t row = place.row; row < place.row + count; ++row, ++number) {
        const transducer::Node node{start.frame, start.label + row};
        if (!problem.grid.has_arcs(box, node)) {
          problem.clear_cell<Real>(number);
          continue;
        }
        const auto logits = joiner_row<Element>(scores, place.utterance, place.frame, row);
        problem.fill_cell(box, node, number, logits,
                          problem.joiner.from_logits ? softmax_of<Real>(logits, scores.strides[2])
                                                     : Softmax<Real>{0, 1});
      }
    };
    for_frames(scores.shape, first, last, fill_run);
  });
}

std::int64_t bytes(const transducer::Grid& grid) { return TransducerSolver(grid, nullptr).bytes(); }

void sum_paths(const transducer::Problem& problem, std::int64_t utterance, void* workspace,
               Worker& worker) {
  TransducerSolver solver(problem.grid, workspace);
  const transducer::Box box = problem.grid.box(utterance);
  problem.losses.dtype == DType::float32 ? solver.solve<float>(problem, box, worker)
                                         : solver.solve<double>(problem, box, worker);
}

/// While it computes, this prefetches the scores that lie `to_next` elements further on.
template <class Element>
void write_row(const Row<Element> out, const Row<const Element> scores, std::int64_t to_next,
               const transducer::RowGradient<RealFor<Element>> gradient, bool from_logits) {
  if (from_logits && gradient.has_share()) {
    const auto write_softmax = [=](auto columns) PATHSUM_INLINE_LAMBDA {
      prefetch(&scores[columns.first] + to_next, 0);
      columns.write(out, gradient.elsewhere(columns.of(scores)));
    };
    for_columns<RealFor<Element>>(write_softmax, out, scores);
  } else {
    fill(out, gradient.filler());
  }
  if (!gradient.has_share()) return;
  const auto rewrite = [&](std::int32_t column) PATHSUM_INLINE_LAMBDA {
    out[column] =
        from_real<Element>(gradient.at(column, from_logits ? to_real(scores[column]) : 0));
  };
  rewrite(gradient.columns().blank);
  rewrite(gradient.columns().label);
}

void write_gradient(const transducer::Backward& work, std::int64_t first, std::int64_t last) {
  const JoinerScores& scores = work.joiner.scores;
  visit_floating(scores.dtype, [&]<class Element>(Element) {
    const auto write_run = [&](std::int64_t number, transducer::RowAt place, std::int64_t count) {
      const double scale = work.scale(place.utterance);
      for (std::int64_t row = place.row; row < place.row + count; ++row, ++number) {
        write_row(joiner_row<Element>(work.gradient, place.utterance, place.frame, row),
                  joiner_row<Element>(scores, place.utterance, place.frame, row), scores.strides[2],
                  {work, number, scale}, work.joiner.from_logits);
      }
    };
    for_frames(scores.shape, first, last, write_run);
  });
}

constexpr transducer::Kernels kKernels{fill_cells, bytes, sum_paths, write_gradient};

}  // namespace
}  // namespace PATHSUM_ISA

template <>
const transducer::Kernels& kernels_for<transducer::Kernels, Isa::PATHSUM_ISA>() {
  return PATHSUM_ISA::kKernels;
}

}  // namespace pathsum::detail
