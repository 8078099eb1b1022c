// The kernels that pass over the joiner's output. A warp has one row.
#pragma once

#include <cstdint>

#include "core/cuda/rows.cuh"
#include "loss/transducer/gradient.h"
#include "loss/transducer/problem.h"

namespace pathsum::detail::transducer {

/// Blocks stride over the rows, since there may be more of them than a launch can have.
struct RowLaunch {
  static constexpr int kMaxThreads = 256;
  static constexpr int kWarps = kMaxThreads / gpu::kWarp;

  Dims<4> shape;

  PATHSUM_INLINE std::int64_t rows() const { return shape[0] * shape[1] * shape[2]; }
  PATHSUM_INLINE std::int64_t blocks() const {
    return min_of<std::int64_t>(ceil_div(rows(), kWarps), 1 << 24);
  }

  /// Calls `visit(number, place)` for each of this warp's rows.
  template <class Visit>
  PATHSUM_DEVICE void for_rows(Visit visit) const {
    for (std::int64_t number = gpu::block_index() * kWarps + gpu::warp_index(); number < rows();
         number += blocks() * kWarps) {
      visit(number, place_of(number, shape[1], shape[2]));
    }
  }
};

template <class Element>
struct FillCells : RowLaunch {
  Problem problem;

  PATHSUM_DEVICE void operator()() const {
    using Real = RealFor<Element>;
    for_rows([&](std::int64_t number, RowAt at) {
      const Box box = problem.grid.box(at.utterance);
      Node node = problem.grid.first_node(box, at.frame);
      node.label += at.row;
      if (!problem.grid.has_arcs(box, node)) {
        if (gpu::lane_index() == 0) problem.clear_cell<Real>(number);
        return;
      }
      const auto row = joiner_row<Element>(problem.joiner.scores, at.utterance, at.frame, at.row);
      const auto softmax =
          problem.joiner.from_logits ? gpu::warp_softmax(row) : Softmax<Real>{0, 1};
      if (gpu::lane_index() == 0) problem.fill_cell(box, node, number, row, softmax);
    });
  }
};

template <class Element>
struct WriteGradient : RowLaunch {
  Backward work;

  PATHSUM_DEVICE void operator()() const {
    using Real = RealFor<Element>;
    for_rows([&](std::int64_t number, RowAt at) {
      const RowGradient<Real> gradient(work, number, work.scale(at.utterance));
      const auto out = joiner_row<Element>(work.gradient, at.utterance, at.frame, at.row);
      if (!gradient.has_share()) {
        gpu::fill(out, gradient.filler());
        return;
      }
      if (!work.joiner.from_logits) {
        for (std::int64_t column = gpu::lane_index(); column < out.size; column += gpu::kWarp) {
          out[column] = from_real<Element>(gradient.at(column, 0));
        }
        return;
      }
      gpu::for_lane_columns(joiner_row<Element>(work.joiner.scores, at.utterance, at.frame, at.row),
                            [&](std::int64_t first, const Real(&logits)[gpu::kColumnsInFlight]) {
                              PATHSUM_UNROLL
                              for (std::int64_t i = 0; i < gpu::kColumnsInFlight; ++i) {
                                const std::int64_t column = first + i * gpu::kWarp;
                                if (column < out.size)
                                  out[column] = from_real<Element>(gradient.at(column, logits[i]));
                              }
                            });
    });
  }
};

}  // namespace pathsum::detail::transducer
