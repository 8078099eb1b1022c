// What `align` and `Aligner` share, once they have made their chains.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "align/backends.h"
#include "pathsum/align.h"

namespace pathsum::detail::alignment {

/// Checks the priors and the lengths, runs a back end, and throws unless each utterance has a path.
void find_paths(const Call& call, Problem problem, const std::optional<Vector>& log_priors,
                std::span<Utterance> batch);

/// Without words or lines.
Alignment alignment_of(const Utterance& utterance, Label blank);

/// Warns if the first utterance that has frames does not look like log-probabilities.
bool warn_if_not_normalised(const Call& call, const Scores& scores,
                            std::span<const Utterance> batch);

/// As `pathsum::align`, for fronts that have no `from_logits` to advise, and so want no warning.
std::vector<Alignment> align_ids(const Call& call, const Scores& scores, const Targets& targets,
                                 const std::optional<Vector>& lengths, const AlignOptions& options,
                                 bool may_warn);

}  // namespace pathsum::detail::alignment
