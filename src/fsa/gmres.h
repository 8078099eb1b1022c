// Solving x = b + A x, for a sparse non-negative A, by restarted GMRES over Gauss-Seidel sweeps.
//
// A few slow modes, as when paths seldom cross between two parts of a graph, cost it a few steps
// each. It may fail, but an answer has been checked at every state: it is exact for coefficients
// that are within rounding of these.
#pragma once

#include <cstdint>
#include <optional>

#include "core/task.h"
#include "fsa/links.h"

namespace pathsum::detail {

/// A link's `score` is its element of A. The unknowns should be scaled to about 1.
std::optional<Buffer<double>> solve_by_gmres(const Links& rows, const Buffer<double>& constants,
                                             std::int64_t most_sweeps, const Task& task);

}  // namespace pathsum::detail
