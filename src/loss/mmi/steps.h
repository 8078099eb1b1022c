// What LF-MMI does for each utterance between its sums, on the host or on a GPU.
#pragma once

#include <cstdint>

#include "core/call.h"
#include "core/element.h"

namespace pathsum::detail::mmi {

/// Gives an utterance no weight if part of its numerator has no path.
struct Gate {
  std::int64_t count;
  Vector weights;      ///< null for all 1
  const double* part;  ///< its score, or minus that; null if there is no such part
  double* gated;       ///< may be what `weights` views

  PATHSUM_INLINE void operator()(std::int64_t at) const {
    const bool is_impossible = part != nullptr && !is_finite(part[at]) && !is_nan(part[at]);
    gated[at] = is_impossible ? 0 : (weights.data == nullptr ? 1 : load_real(weights, at));
  }
};

struct Conclusion {
  std::int64_t count;
  const double* ctc_losses;  ///< null if the numerators hold the alignments too
  const double* numerators;
  const double* denominators;
  double den_scale;
  MutableVector losses;

  PATHSUM_INLINE void operator()(std::int64_t at) const {
    const double numerator = numerators[at] - (ctc_losses == nullptr ? 0 : ctc_losses[at]);
    double loss = den_scale * denominators[at] - numerator;
    if (numerator == -kInfinity<double> && !is_nan(denominators[at])) loss = kInfinity<double>;
    // Rounding could take a near-certain target's probability past 1.
    store_real(losses, at, den_scale == 1 && loss < 0 ? 0 : loss);
  }
};

void run_cuda(const Call& call, Device device, const Gate& step);
void run_cuda(const Call& call, Device device, const Conclusion& step);

template <class Step>
void run(const Call& call, Device device, const Step& step) {
  if (device.is_cuda()) return run_cuda(call, device, step);
  for (std::int64_t at = 0; at < step.count; ++at) step(at);
}

}  // namespace pathsum::detail::mmi
