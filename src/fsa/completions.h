// For each state, its first completion: of the paths to the last state, the shortest, and of those
// the first by labels. In a deterministic automaton, that depends only on what the state accepts.
// Linear time.
#pragma once

#include <cstdint>

#include "fsa/incoming.h"

namespace pathsum::detail {

struct Completion {
  /// Huge scores are left out, since as masks they would swamp the others.
  double score = 0;
  std::int32_t length = -1;
  std::int32_t first_arc = -1;
};

struct Completions {
  Buffer<Completion> of_state;
  /// The states, by the length of their completions.
  Buffer<State> order;

  /// The graph must be trim, and not empty.
  Completions(const Graph& graph, const Incoming& incoming, const Task& task);
};

}  // namespace pathsum::detail
