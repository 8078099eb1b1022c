// Between a call's parameters and a plan's slots, in both directions.
//
// A `Team` is one CPU thread or a GPU block. It has `for_each(begin, end, action)`, which shares
// out a loop; `sync()`, after which each member sees what the others wrote; and `highest(value)`,
// which syncs too.
#pragma once

#include <cstdint>

#include "loss/graph/problem.h"

namespace pathsum::detail::graph {

/// Fills `values`, which has one for each term.
template <class Team>
PATHSUM_TEAM Shifts evaluate(const Team& team, const PlanView& plan, const Vector& parameters,
                             Semiring semiring, double* values) {
  double is_undefined = 0;
  for (std::int32_t depth = 0; depth < plan.depths; ++depth) {
    team.for_each(plan.depth_starts[depth], plan.depth_starts[depth + 1], [&](std::int32_t at) {
      const Term term = plan.terms_by_depth[at];
      const Formula formula = plan.formulas[term];
      double value = 0;
      if (formula.operation == Operation::constant) {
        value = formula.constant();
      } else if (formula.operation != Operation::parameter) {
        value = value_of(formula, values, semiring);
      } else {
        value = parameters.data == nullptr ? bit_cast<float>(formula.b)
                                           : load_real(parameters, formula.a);
      }
      if (!(value < kInfinity<double>)) is_undefined = 1;
      values[term] = value;
    });
    team.sync();
  }

  double emitting = -kInfinity<double>;
  double final = -kInfinity<double>;
  team.for_each(0, plan.backward.slot_count, [&](std::int32_t at) {
    const Slot slot = plan.backward.slots[at];
    if (slot.arrival() == Arrival::emitting) emitting = max_of(values[slot.term()], emitting);
    if (slot.arrival() == Arrival::final) final = max_of(values[slot.term()], final);
  });
  emitting = team.highest(emitting);
  final = team.highest(final);
  if (team.highest(is_undefined) != 0) return {0, kNaN<double>};
  return {is_finite(emitting) ? emitting : 0, is_finite(final) ? final : 0};
}

PATHSUM_INLINE double shifted_score(Slot slot, const double* values, const Shifts& shifts) {
  const Arrival arrival = slot.arrival();
  return values[slot.term()] - (arrival == Arrival::emitting ? shifts.emitting : 0) -
         (arrival == Arrival::final ? shifts.final : 0);
}

/// From how often each slot of the backward product is taken, to how often each term is.
template <class Team>
PATHSUM_TEAM void count_terms(const Team& team, const PlanView& plan, const double* values,
                              Semiring semiring, const double* slot_counts, double* term_counts) {
  for (std::int32_t depth = plan.depths - 1; depth >= 0; --depth) {
    team.for_each(plan.depth_starts[depth], plan.depth_starts[depth + 1], [&](std::int32_t at) {
      const Term term = plan.terms_by_depth[at];
      double count = 0;
      for (std::int32_t use = plan.user_starts[term]; use < plan.user_starts[term + 1]; ++use) {
        const std::int32_t user = plan.users[use];
        if (user < 0) {
          count += slot_counts[~user];
        } else if (const Term formula = user / 2; values[formula] != -kInfinity<double>) {
          count += term_counts[formula] * slope_of(plan.formulas[formula], values[formula],
                                                   user % 2 == 1, values, semiring);
        }
      }
      term_counts[term] = count;
    });
    team.sync();
  }
}

/// No parameter is in a plan twice.
template <class Team>
PATHSUM_TEAM void add_to_parameters(const Team& team, const PlanView& plan,
                                    const double* term_counts, const MutableVector& gradient) {
  team.for_each(0, plan.term_count, [&](Term term) {
    const Formula formula = plan.formulas[term];
    if (formula.operation != Operation::parameter) return;
    const double sum = load_real(gradient, formula.a) + term_counts[term];
    // What is left of a floor is not to be mistaken for a path.
    const bool is_negligible =
        ::fabs(sum) < (gradient.dtype == DType::float32 ? 0x1p-80 : 0x1p-600);
    store_real(gradient, formula.a, is_negligible ? 0 : sum);
  });
  team.sync();
}

}  // namespace pathsum::detail::graph
