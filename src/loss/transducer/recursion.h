// The transducer's recursion on wide numbers, for SIMD lanes and CUDA threads alike.
//
// Group the nodes into steps: by frame in the modified forms, and by frame + label in the regular
// one. Every arc then leads from one step to the next, the blank keeping its label and the other
// adding one. So all forms are one recursion, and a step's nodes do not depend on each other:
//
//   alpha[d + 1][u] = alpha[d][u] blank[d][u] + alpha[d][u - 1] label[d][u - 1].
//
// The numbers are always doubles. They take any finite score, so nothing is ever redone, and there
// are only two for each row of logits.
#pragma once

#include <cstdint>

#include "core/wide.h"
#include "loss/transducer/problem.h"

namespace pathsum::detail::transducer {

class Steps {
 public:
  PATHSUM_INLINE explicit Steps(RnntForm form) : skew_(form == RnntForm::regular ? 1 : 0) {}

  PATHSUM_INLINE std::int64_t of(Node node) const { return node.frame + skew_ * node.label; }
  PATHSUM_INLINE std::int64_t frame(std::int64_t step, std::int64_t label) const {
    return step - skew_ * label;
  }

 private:
  std::int64_t skew_;
};

/// No utterance's paths have more arcs.
PATHSUM_INLINE std::int64_t most_steps(const Grid& grid) {
  return Steps(grid.form).of({grid.frames, grid.most_labels});
}

PATHSUM_INLINE bool is_usable(const ArcPair<double>& scores) {
  return scores.blank < kInfinity<double> && scores.label < kInfinity<double>;
}

/// e^nats, for either sign.
template <class V>
PATHSUM_INLINE Wide<V> weight_of(V nats) {
  const auto is_positive = nats > 0;
  const SplitPower<V> power = split_power<double>(is_positive ? -nats : nats);
  return wide_power<V>(is_positive ? -power.whole : power.whole,
                       is_positive ? -power.fraction : power.fraction);
}

/// paths / total. The limits matter only past a loss of 1e15, where exponents round as they add.
template <class V>
PATHSUM_INLINE V share_of(const Wide<V>& paths, const Wide<double>& total) {
  const Wide<V> limited{paths.mantissa, min_of(paths.exponent, splat<V>(total.exponent + 1))};
  return min_of(relative_to(limited, splat<V>(total.exponent)) * (1 / total.mantissa), splat<V>(1));
}

}  // namespace pathsum::detail::transducer
