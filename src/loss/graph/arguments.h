// Validating what `graph_score` and `MMILoss` are both given.
#pragma once

#include <cstdint>
#include <optional>

#include "loss/graph/backends.h"

namespace pathsum::detail::graph {

/// Scores for a graph's `count` parameters, and an array for their derivative.
struct ParameterArrays {
  const char* name;
  const char* what;  ///< what there are `count` of
  std::int64_t count;
  const std::optional<Vector>& scores;
  const std::optional<MutableVector>& gradient;
};

/// The problem's parameters may belong to `fetch`. Their values are not checked.
Problem checked_problem(const Call& call, const Scores& scores, const MutableVector& totals,
                        const std::optional<MutableScores>& gradient,
                        const std::optional<Vector>& weights, const ParameterArrays& parameters,
                        Fetcher& fetch);

/// `what` names the things that there are `count` of.
void check_floating(const Call& call, const char* name, const Vector& vector, std::int64_t count,
                    const char* what);

/// Throws if an epsilon cycle diverges, unless the parameters are on a GPU.
void check_convergence(const Call& call, const Problem& problem, const Work& work);

/// Throws if one of the parameters that are on the host is NaN or too large, and `is_used`.
template <class IsUsed>
void check_parameters(const Call& call, const char* name, const Vector& parameters,
                      IsUsed is_used) {
  for (std::int64_t at = 0; !parameters.device.is_cuda() && at < parameters.size(); ++at) {
    const double score = load_real(parameters, at);
    if (!(static_cast<float>(score) < kInfinity<float>) && is_used(at)) {
      call.fail(name, "[", at, "] is ", score, ", but must be -inf or finite in float32");
    }
  }
}

}  // namespace pathsum::detail::graph
