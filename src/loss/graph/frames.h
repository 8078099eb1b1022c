// Between a graph's classes and the caller's arrays: reading a frame, and writing its gradient.
#pragma once

#include <cstdint>

#include "loss/graph/problem.h"

namespace pathsum::detail::graph {

/// Puts class k's score at `scores[k * stride]`. NaN becomes +inf, which a maximum keeps.
template <class Team, class Real>
PATHSUM_TEAM void read_frame(const Team& team, const Problem& problem, const PlanView& plan,
                             std::int64_t utterance, std::int64_t frame, Real* scores,
                             std::int64_t stride) {
  visit_floating(problem.scores.dtype, [&]<class Element>(Element) {
    const Row<const Element> row = row_of<Element>(problem.scores, utterance, frame);
    const Label* columns = plan.class_columns;
    team.for_each(0, plan.class_count, [&](std::int32_t at) {
      scores[at * stride] = min_of(static_cast<Real>(to_real(row[columns[at]])), kInfinity<Real>);
    });
  });
}

/// Sets every column of a frame's gradient to `filler`, and then those of the classes from `first`
/// up to `last` to `value(class)`. The problem's base is added to both.
template <class Team, class Value>
PATHSUM_TEAM void write_frame(const Team& team, const Problem& problem, const PlanView& plan,
                              std::int64_t utterance, std::int64_t frame, float filler,
                              std::int32_t first, std::int32_t last, Value value) {
  visit_floating(problem.gradient.dtype, [&]<class Element>(Element) {
    using Real = RealFor<Element>;
    const Row<Element> out = row_of<Element>(problem.gradient, utterance, frame);
    const Row<const Real> base =
        row_or_null<Real>(problem.base, problem.base.data != nullptr, utterance, frame);
    const auto write = [=](std::int32_t column, Real own) {
      out[column] = from_real<Element>(base.data == nullptr ? own : own + base[column]);
    };
    if (last - first < out.size) {
      team.for_each(0, static_cast<std::int32_t>(out.size),
                    [&](std::int32_t column) { write(column, filler); });
      team.sync();
    }
    const Label* columns = plan.class_columns;
    team.for_each(first, last,
                  [&](std::int32_t at) { write(columns[at], static_cast<Real>(value(at))); });
  });
}

}  // namespace pathsum::detail::graph
