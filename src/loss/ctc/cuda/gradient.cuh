// A warp writes one frame's row of the gradient.
#pragma once

#include <cstdint>

#include "core/cuda/rows.cuh"
#include "loss/ctc/cuda/job.cuh"

namespace pathsum::detail::ctc {

/// out = scale * (softmax(logits) - occupancy), where `logits` may be null. Lane k % 32 reads
/// occupancy[k], which belongs to classes[k].
template <class Element, class Stored>
PATHSUM_DEVICE void write_gradient_row(const Row<Element>& out, const Row<const Element>& logits,
                                       const Softmax<Stored>& softmax, const Stored* occupancy,
                                       const std::int32_t* classes, int class_count, double scale) {
  using Real = RealFor<Element>;
  const auto top = static_cast<Real>(softmax.top);
  const Real factor = static_cast<Real>(scale) / static_cast<Real>(softmax.sum);
  if (logits.data == nullptr) {
    gpu::fill(out, 0);
  } else {
    gpu::for_lane_columns(
        logits, [&](std::int64_t first, const Real(&values)[gpu::kColumnsInFlight]) {
          PATHSUM_UNROLL
          for (std::int64_t i = 0; i < gpu::kColumnsInFlight; ++i) {
            const std::int64_t column = first + i * kWarp;
            if (column < out.size)
              out[column] = from_real<Element>(exp_nonpositive(values[i] - top) * factor);
          }
        });
  }
  __syncwarp();
  for (int k = gpu::lane_index(); k < class_count; k += kWarp) {
    const std::int32_t column = classes[k];
    Real value = 0 - static_cast<Real>(scale) * static_cast<Real>(occupancy[k]);
    if (logits.data != nullptr) value += exp_nonpositive(to_real(logits[column]) - top) * factor;
    out[column] = from_real<Element>(value);
  }
}

/// The backward phase.
template <class Element>
struct Gradient {
  static constexpr int kMaxThreads = FrameGrid::kThreads;

  Backward work;

  PATHSUM_DEVICE void operator()() const {
    using Real = RealFor<Element>;
    const FrameGrid grid{work.gradient.shape[1]};
    const std::int64_t utterance = grid.utterance();
    const std::int64_t frame = grid.frame();
    if (frame >= grid.frames) return;
    const Tape::Header header = work.tape.header(utterance);
    const Row<Element> out = row_of<Element>(work.gradient, utterance, frame);
    const double scale = work.scale(utterance);
    if (!has_occupancy(header.status, header.frames, frame, scale)) {
      gpu::fill(out, filler(header.status, header.frames, frame, scale));
      return;
    }
    const Real* row = work.tape.row<Real>(utterance, frame, header.class_count);
    write_gradient_row(
        out, row_or_null<Element>(work.logits, work.logits.data != nullptr, utterance, frame),
        Softmax<Real>{row[header.class_count], row[header.class_count + 1]}, row,
        work.tape.classes(utterance), header.class_count, scale);
  }
};

}  // namespace pathsum::detail::ctc
