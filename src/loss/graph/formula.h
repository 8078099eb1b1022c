// How the score of each link of a network comes of the caller's parameters.
//
// A link's score is seldom more than one arc's. But a backed-off n-gram adds several, and a way
// round epsilon cycles is a sum over paths. Formulas say so once, and each call works them out for
// its own parameters, and takes the links' counts back through them.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/lanes.h"
#include "pathsum/fsa.h"

namespace pathsum::detail::graph {

/// The number of a formula. The first two are the constants -inf and 0.
using Term = std::int32_t;
inline constexpr Term kNever = 0;
inline constexpr Term kFree = 1;

enum class Operation : std::int32_t {  // NOLINT(performance-enum-size): a plan is made of words
  constant,                            ///< a and b are the halves of a double
  parameter,                           ///< number a, or the float b if the call gives none
  times,                               ///< term a, and then term b
  plus,                                ///< either term a or term b
  star,                                ///< term a any number of times, which is a loop on state b
};

struct Formula {
  Operation operation;
  std::int32_t a;
  std::int32_t b;

  struct Halves {
    std::int32_t a;
    std::int32_t b;
  };
  static Formula of_constant(double value) {
    const auto halves = bit_cast<Halves>(value);
    return {Operation::constant, halves.a, halves.b};
  }
  PATHSUM_INLINE double constant() const { return bit_cast<double>(Halves{a, b}); }
};

/// For `times`, `plus` and `star`. A sum that diverges is +inf.
PATHSUM_INLINE double value_of(const Formula& formula, const double* values, Semiring semiring) {
  const bool is_log = semiring == Semiring::log;
  const double a = values[formula.a];
  if (formula.operation == Operation::star) {
    // Scores are floats, so a cycle that is meant to score 0 misses that by their rounding.
    if (a > (is_log ? -0x1p-22 : 0x1p-17)) return kInfinity<double>;
    return is_log ? -::log(-::expm1(a)) : 0;
  }
  const double b = values[formula.b];
  if (formula.operation == Operation::times) return a + b;
  const double high = max_of(a, b);
  const double low = min_of(a, b);
  return is_log && low > -kInfinity<double> ? high + ::log1p(::exp(low - high)) : high;
}

/// The derivative of a formula, whose value is finite, in its first or its second term.
PATHSUM_INLINE double slope_of(const Formula& formula, double value, bool is_second,
                               const double* values, Semiring semiring) {
  if (formula.operation == Operation::times) return 1;
  const bool is_star = formula.operation == Operation::star;
  const double operand = values[is_second ? formula.b : formula.a];
  if (semiring == Semiring::log) return ::exp(is_star ? operand + value : operand - value);
  return !is_star && is_second == (values[formula.b] > values[formula.a]) ? 1 : 0;
}

}  // namespace pathsum::detail::graph
