// Composition, for algorithms that are built on it.
#pragma once

#include <optional>

#include "fsa/arc_index.h"
#include "fsa/draft.h"

namespace pathsum::detail {

/// Finished and trimmed, with `origins` in `a` and `second_origins` in `b`. The graphs must name
/// the same label as epsilon, and their arcs may be in any order.
Draft compose(const Graph& a, const Graph& b, const Task& task, Tracing tracing = Tracing::none);

/// The indexes that the members of a batch share. An operand without one gets its own each time.
struct SharedIndexes {
  std::optional<ArcIndex> of_a;
  std::optional<ArcIndex> of_b;

  SharedIndexes() = default;
  SharedIndexes(Budget& budget, const Fsa& a, const Fsa& b) {
    if (a.size() == 1 && b.size() > 1) of_a.emplace(budget, Side::output);
    if (b.size() == 1 && a.size() > 1) of_b.emplace(budget, Side::input);
  }
};

Draft compose(const Graph& a, const Graph& b, SharedIndexes& shared, const Task& task,
              Tracing tracing);

}  // namespace pathsum::detail
