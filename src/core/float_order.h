// Floats as integers in the same order, for integer atomics and sort keys.
#pragma once

#include "core/lanes.h"

namespace pathsum::detail {

/// Reverses the order of the negative numbers. Doing it twice changes nothing.
template <class Integer>
PATHSUM_INLINE Integer with_negatives_reversed(Integer bits) {
  constexpr auto kAllButSign = static_cast<Integer>(~std::make_unsigned_t<Integer>{0} >> 1);
  return bits < 0 ? bits ^ kAllButSign : bits;
}

/// A signed integer that rises with the number. -0 is just below 0, and NaN beyond an infinity.
template <class Real>
PATHSUM_INLINE Bits<Real> to_ordered(Real number) {
  return with_negatives_reversed(bit_cast<Bits<Real>>(number));
}

template <class Real>
PATHSUM_INLINE Real from_ordered(Bits<Real> ordered) {
  return bit_cast<Real>(with_negatives_reversed(ordered));
}

}  // namespace pathsum::detail
