// Passes over the classes of one frame, by a whole warp.
#pragma once

#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "core/element.h"
#include "core/exp.h"
#include "core/softmax.h"

namespace pathsum::detail::gpu {

/// Loads issued together, before any of them is waited for.
inline constexpr int kColumnsInFlight = 4;

/// Calls `visit(first, values)`, where values[i] is column first + i * kWarp, or -inf past the end.
template <class Element, class Visit>
PATHSUM_DEVICE void for_lane_columns(const Row<const Element>& row, Visit visit) {
  using Real = RealFor<Element>;
  for (std::int64_t first = lane_index(); first < row.size;
       first += std::int64_t{kColumnsInFlight} * kWarp) {
    Real values[kColumnsInFlight];
    PATHSUM_UNROLL
    for (std::int64_t i = 0; i < kColumnsInFlight; ++i) {
      values[i] = first + i * kWarp < row.size ? to_real(row[first + i * kWarp]) : -kInfinity<Real>;
    }
    visit(first, values);
  }
}

template <class Element>
PATHSUM_DEVICE void fill(const Row<Element>& row, float value) {
  const auto element = from_real<Element>(value);
  for (std::int64_t column = lane_index(); column < row.size; column += kWarp)
    row[column] = element;
}

template <class Element>
PATHSUM_DEVICE Softmax<RealFor<Element>> warp_softmax(const Row<const Element>& logits) {
  using Real = RealFor<Element>;
  Real top = -kInfinity<Real>;
  for_lane_columns(logits, [&](std::int64_t, const Real(&values)[kColumnsInFlight]) {
    for (const Real value : values) top = max_of(value, top);
  });
  top = warp_fold<Max>(top);
  // Compensated, because a float that holds the top term would drop hundreds of small ones.
  Real sum = 0;
  Real excess = 0;
  for_lane_columns(logits, [&](std::int64_t, const Real(&values)[kColumnsInFlight]) {
    Real terms = -excess;
    for (const Real value : values) terms += exp_nonpositive(value - top);
    const Real next = sum + terms;
    excess = (next - sum) - terms;
    sum = next;
  });
  return {top, warp_fold<Sum>(sum)};
}

}  // namespace pathsum::detail::gpu
