// The kinds of number that a graph sum can run on, for scalars and vectors V of their `Real`.
#pragma once

#include "core/wide.h"
#include "loss/graph/problem.h"

namespace pathsum::detail::graph {

/// Plain probabilities, with one power of two for a whole frame. They are the fastest, but a node
/// that falls too far behind its frame would underflow. So every sum starts from `kFloor`, not
/// zero. Each value is then an upper bound, never denormal, and what the floors added to the total
/// can be bounded afterwards; see `Solver::risk_`.
template <class R>
struct Scaled {
  using Real = R;
  template <class V>
  using Number = V;
  static constexpr Tier kTier = kIsFloat<R> ? Tier::scaled_float : Tier::scaled_double;

  /// Weights and emissions under 2^kFlush are zero. The floor makes up for that as long as a
  /// frame's values add up to no more than `kMostMass`.
  static constexpr int kFlush = kIsFloat<R> ? -125 : -900;
  static constexpr int kFloorExponent = kIsFloat<R> ? -100 : -850;
  static constexpr R kFloor = static_cast<R>(kIsFloat<R> ? 0x1p-100 : 0x1p-850);
  static constexpr R kMostMass = static_cast<R>(kIsFloat<R> ? 0x1p24 : 0x1p48);
  /// The floors may add 2^this of the total.
  static constexpr int kTolerance = kIsFloat<R> ? -20 : -50;
  /// Added to products of two small values, since denormals are slow.
  static constexpr R kLeastProduct = static_cast<R>(kIsFloat<R> ? 0x1p-125 : 0x1p-1021);
  /// A count multiplies `kLeastProduct` by a weight. So an epsilon that scores more than this
  /// overflows, which sends the utterance on to the next tier.
  static constexpr R kHighestScore = kIsFloat<R> ? 20 : 250;

  template <class V>
  static PATHSUM_INLINE V exp(V nats) {
    return exp_of<V, kFlush>(nats > kHighestScore ? splat<V>(kInfinity<R>) : nats);
  }
  template <class V>
  static PATHSUM_INLINE V zero() {
    return V{};
  }
  template <class V>
  static PATHSUM_INLINE V one() {
    return splat<V>(1);
  }
  template <class V>
  static PATHSUM_INLINE V empty_sum() {
    return splat<V>(kFloor);
  }
  template <class V>
  static PATHSUM_INLINE V plus(V a, V b) {
    return a + b;
  }
  template <class V>
  static PATHSUM_INLINE V times(V a, V b) {
    return a * b;
  }
  template <class V>
  static PATHSUM_INLINE V finished(V sum) {
    return sum;
  }
  static PATHSUM_INLINE double log(R value) { return ::log(static_cast<double>(value)); }
};

/// Each node has an exponent of its own, so any scores fit.
struct WideNumbers {
  using Real = double;
  template <class V>
  using Number = Wide<V>;
  static constexpr Tier kTier = Tier::wide;

  template <class V>
  static PATHSUM_INLINE Wide<V> exp(V nats) {
    const SplitPower<V> power = split_power<double>(nats);
    return wide_power(power.whole, power.fraction);
  }
  template <class V>
  static PATHSUM_INLINE Wide<V> zero() {
    return Wide<V>::zero();
  }
  template <class V>
  static PATHSUM_INLINE Wide<V> one() {
    return Wide<V>::one();
  }
  template <class V>
  static PATHSUM_INLINE Wide<V> empty_sum() {
    return Wide<V>::zero();
  }
  template <class V>
  static PATHSUM_INLINE Wide<V> plus(const Wide<V>& a, const Wide<V>& b) {
    return a + b;
  }
  template <class V>
  static PATHSUM_INLINE Wide<V> times(const Wide<V>& a, const Wide<V>& b) {
    return a * b;
  }
  template <class V>
  static PATHSUM_INLINE Wide<V> finished(const Wide<V>& sum) {
    return normalised(sum);
  }
  static PATHSUM_INLINE double log(const Wide<double>& value) { return log_of(value); }

  /// A number that is at most about 1, as a plain one. Exponents past 2^40 have been rounded, and
  /// must not make it overflow.
  template <class V>
  static PATHSUM_INLINE V share(const Wide<V>& value) {
    return relative_to(Wide<V>{value.mantissa, min_of(value.exponent, splat<V>(0.5))}, V{});
  }
};

/// The tropical semiring, on the scores themselves.
struct BestScores {
  using Real = double;
  template <class V>
  using Number = V;
  static constexpr Tier kTier = Tier::best;

  template <class V>
  static PATHSUM_INLINE V exp(V nats) {
    return nats;
  }
  template <class V>
  static PATHSUM_INLINE V zero() {
    return splat<V>(-kInfinity<double>);
  }
  template <class V>
  static PATHSUM_INLINE V one() {
    return V{};
  }
  template <class V>
  static PATHSUM_INLINE V empty_sum() {
    return zero<V>();
  }
  template <class V>
  static PATHSUM_INLINE V plus(V a, V b) {
    return max_of(a, b);
  }
  template <class V>
  static PATHSUM_INLINE V times(V a, V b) {
    return a + b;
  }
  template <class V>
  static PATHSUM_INLINE V finished(V sum) {
    return sum;
  }
  static PATHSUM_INLINE double log(double value) { return value; }
};

template <class Numbers>
inline constexpr bool kIsScaled = Numbers::kTier < Tier::wide;

/// One node's value for one utterance, or one slot's weight.
template <class Numbers>
using Cell = typename Numbers::template Number<typename Numbers::Real>;

/// Calls `visitor` with a value of the type that `tier` names.
template <class Visitor>
auto visit_tier(Tier tier, Visitor&& visitor) {
  switch (tier) {
    case Tier::scaled_float:
      return visitor(Scaled<float>{});
    case Tier::scaled_double:
      return visitor(Scaled<double>{});
    case Tier::wide:
      return visitor(WideNumbers{});
    default:
      return visitor(BestScores{});
  }
}

}  // namespace pathsum::detail::graph
