// Exponentials without branches or tables, for scalars and vectors of float or double.
#pragma once

#include <numbers>

#include "core/lanes.h"

namespace pathsum::detail {

template <class V>
inline constexpr int kMantissaBits = kIsFloat<V> ? 23 : 52;
template <class V>
inline constexpr int kExponentBias = kIsFloat<V> ? 127 : 1023;

/// Adding this rounds to a whole number, and leaves that number in the sum's low bits.
template <class V>
inline constexpr Lane<V> kRounder = static_cast<Lane<V>>(kIsFloat<V> ? 0x1.8p23 : 0x1.8p52);

/// Probabilities under 2^this are returned as zero: a model's backward pass would turn them into
/// denormals, which are slow.
template <class V>
inline constexpr int kFlushExponent = kIsFloat<V> ? -80 : -900;
template <class V>
inline constexpr Lane<V> kFlushBelow = static_cast<Lane<V>>(kIsFloat<V> ? 0x1p-80 : 0x1p-900);

/// ln(2)^n / n!
template <int N>
inline constexpr double kExp2Term = kExp2Term<N - 1> * std::numbers::ln2 / N;
template <>
inline constexpr double kExp2Term<0> = 1;

/// Every second term of the series for 2^x from `Term` on, over x^Term, given x squared.
template <int Degree, int Term, class V>
PATHSUM_INLINE V alternate_terms(V square) {
  constexpr auto coefficient = static_cast<Lane<V>>(kExp2Term<Term>);
  if constexpr (Term + 2 > Degree) {
    return splat<V>(coefficient);
  } else {
    return alternate_terms<Degree, Term + 2>(square) * square + coefficient;
  }
}

/// 2^x for |x| <= 1/2, within 1.5 ulp, and exactly 1 at 0.
template <class V>
PATHSUM_INLINE V exp2_near_zero(V x) {
  constexpr int degree = kIsFloat<V> ? 7 : 13;
  const V square = x * x;  // two short chains of steps finish sooner than one long one
  return (alternate_terms<degree, 2>(square) * x + alternate_terms<degree, 1>(square)) * x + 1;
}

/// e^x for x <= 0, within (2 + 1.5 |x|) ulp; zero from 2^Flush down. NaN stays NaN.
template <class V, int Flush = kFlushExponent<V>>
PATHSUM_INLINE V exp_nonpositive(V x) {
  const V power = x * static_cast<Lane<V>>(std::numbers::log2e);
  constexpr Lane<V> rounder = kRounder<V> + kExponentBias<V>;
  const V rounded = power + rounder;
  const V scale = bit_cast<V>(bit_cast<Bits<V>>(rounded) << kMantissaBits<V>);
  const V unless_flushed = exp2_near_zero(power - (rounded - rounder)) * scale;
  return power <= static_cast<Lane<V>>(Flush) ? V{} : unless_flushed;
}

/// The same for any x. The result is +inf from just below where the type overflows.
template <class V, int Flush = kFlushExponent<V>>
PATHSUM_INLINE V exp_of(V x) {
  constexpr auto overflow = static_cast<Lane<V>>((kExponentBias<V> + 1) * std::numbers::ln2);
  return exp_nonpositive<V, Flush>(min_of(splat<V>(overflow), x));
}

}  // namespace pathsum::detail
