// Dropping what lies on no complete path, in linear time. An arc of score -inf counts as absent.
#pragma once

#include <cstdint>

#include "fsa/draft.h"

namespace pathsum::detail {

/// For each state, 1 if it lies on a complete path, and otherwise 0.
Buffer<std::uint8_t> useful_states(const Graph& graph, const Task& task);

/// Those states, by number.
Buffer<State> marked_states(const Buffer<std::uint8_t>& is_useful, const Task& task);
/// The useful states, in the order that `top_sort` gives them. Throws as it does.
Buffer<State> useful_states_in_order(const Graph& graph, const Task& task);

/// In place, on a finished draft. What stays keeps its order and its origins.
void trim(Draft& draft, const Task& task);

/// A graph with nothing useless in it, copied only if something had to go.
class Trimmed {
 public:
  Trimmed(const Graph& graph, const Task& task, Tracing tracing = Tracing::none);

  const Graph& graph() const { return graph_; }
  /// Turns origins in `graph()` into origins in the graph that was given.
  void trace_back(Origins& origins, const Task& task) const;

 private:
  Draft copy_;
  Graph graph_;
};

}  // namespace pathsum::detail
