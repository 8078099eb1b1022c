// Turning a frame's occupancies into its row of the gradient.
#pragma once

#include <cstdint>

#include "core/simd_rows.h"
#include "loss/ctc/problem.h"

namespace pathsum::detail::PATHSUM_ISA {

/// out = scale * (softmax(logits) - occupancy), where `logits` may be null.
/// `tape_row` holds the occupancies of `classes`, and then the softmax's parts.
template <class Element>
void write_gradient_row(const Row<Element> out, const Row<const Element> logits,
                        const RealFor<Element>* tape_row, const std::int32_t* classes,
                        std::int64_t class_count, RealFor<Element> scale) {
  using Real = RealFor<Element>;
  Real top = 0;
  Real factor = 0;
  if (logits.data == nullptr) {
    fill(out, 0);
  } else {
    top = tape_row[class_count];
    factor = scale / tape_row[class_count + 1];
    const auto write_softmax = [=](auto columns) PATHSUM_INLINE_LAMBDA {
      columns.write(out, exp_nonpositive(columns.of(logits) - top) * factor);
    };
    for_columns<Real>(write_softmax, out, logits);
  }

  if constexpr (Half<Element>) {
    // The stored softmax has lost the digits that the subtraction would leave, so compute it again.
    constexpr int lanes = kLanes<Real>;
    const Row<const Real> occupancy{tape_row, 1, class_count};
    const auto rewrite = [&](auto columns) PATHSUM_INLINE_LAMBDA {
      const std::int64_t first = columns.first;
      const auto count = min_of<std::int64_t>(lanes, class_count);
      Element elements[lanes] = {};
      Vec<Real> values = Real{0} - columns.of(occupancy) * scale;
      if (logits.data != nullptr) {
        for (int lane = 0; lane < count; ++lane) elements[lane] = logits[classes[first + lane]];
        values += exp_nonpositive(load<Real>(elements) - top) * factor;
      }
      store(elements, values);
      for (int lane = 0; lane < count; ++lane) out[classes[first + lane]] = elements[lane];
    };
    for_columns<Real>(rewrite, occupancy);
  } else if (logits.data == nullptr) {
    for (std::int64_t k = 0; k < class_count; ++k) out[classes[k]] = 0 - scale * tape_row[k];
  } else {
    for (std::int64_t k = 0; k < class_count; ++k) out[classes[k]] -= scale * tape_row[k];
  }
}

}  // namespace pathsum::detail::PATHSUM_ISA
