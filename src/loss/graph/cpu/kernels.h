// What the CPU back end needs from each instruction set.
#pragma once

#include <cstdint>

#include "core/parallel.h"
#include "loss/graph/solver.h"

namespace pathsum::detail::graph {

struct Kernels {
  struct Solver {
    /// How many utterances it sums side by side, or 0 if there is no such solver.
    int width = 0;
    /// Takes `width` members, and sets their statuses. See `graph::Solver::solve`.
    void (*solve)(const Problem&, const PlanView&, const Weights&, const Extent&, void* trellis,
                  double* counts, Member* members, Worker&) = nullptr;
  };

  struct OfTier {
    void (*fill_weights)(const PlanView&, const double* values, const Shifts&, void* cells);
    Solver alone;
    Solver together;
  };

  OfTier tiers[kTierCount];

  // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the last tier is never imprecise
  const OfTier& of(Tier tier) const { return tiers[static_cast<int>(tier)]; }
};

}  // namespace pathsum::detail::graph
