// Moving a transducer's outputs towards its start, so that each is written by the first free arc
// at which it is certain. Transducers with one meaning then put their outputs in the same places.
//
// A state of the result is a state of the input, and how many of its coming outputs are already
// written. Time is linear in the arcs, times at most kMostAdvanced.
#pragma once

#include <optional>

#include "fsa/completions.h"
#include "fsa/draft.h"

namespace pathsum::detail {

/// The most outputs that a path may have written ahead of time.
inline constexpr int kMostAdvanced = 256;

/// The graph must be trim, and not empty. Gives nothing if no output can move, or if moving them
/// would multiply the arcs many times over.
std::optional<Draft> advance_outputs(const Graph& graph, const Incoming& incoming,
                                     const Completions& completions, const Task& task,
                                     Tracing tracing);

}  // namespace pathsum::detail
