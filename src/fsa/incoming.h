// The arcs of a graph, grouped by destination.
#pragma once

#include <cstdint>
#include <limits>
#include <numeric>
#include <span>

#include "core/prefetch.h"
#include "core/task.h"
#include "fsa/graph.h"

namespace pathsum::detail {

struct Incoming {
  struct Entry {
    State source;
    std::int32_t arc;
  };

  Buffer<std::int32_t> starts;
  Buffer<Entry> entries;

  Incoming(const Graph& graph, const Task& task) {
    constexpr const char* kWhat = "the arcs by destination";
    constexpr std::int32_t kMostArcs = std::numeric_limits<std::int32_t>::max();
    if (graph.num_arcs > kMostArcs) {
      task.fail<LimitError>("the automaton has ", graph.num_arcs, " arcs, but the limit is ",
                            kMostArcs);
    }
    starts = task.buffer<std::int32_t>(kWhat, std::int64_t{graph.num_states} + 1);
    for (const Arc& arc : std::span(graph.arcs, graph.num_arcs)) ++starts[arc.destination];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    entries = task.buffer<Entry>(kWhat);
    entries.resize_uninitialised(graph.num_arcs);
    for (auto arc = static_cast<std::int32_t>(graph.num_arcs - 1); arc >= 0; --arc) {
      entries[--starts[graph.arcs[arc].destination]] = {graph.arcs[arc].source, arc};
      task.advance(10);
    }
  }

  std::span<const Entry> of(State state) const {
    return {entries.data() + starts[state], entries.data() + starts[state + 1]};
  }

  /// For a search that is at `queue[at]`: fetches the entries of states further on, and lets
  /// `fetch(entry)` do the same for what those refer to.
  template <class Fetch>
  PATHSUM_INLINE void prefetch(const Buffer<State>& queue, std::int64_t at, Fetch fetch) const {
    constexpr std::int64_t kAhead = 8;
    if (at + 3 * kAhead >= queue.size()) return;
    detail::prefetch(&starts[queue[at + 3 * kAhead]]);
    detail::prefetch(of(queue[at + 2 * kAhead]).data());
    for (const Entry& entry : of(queue[at + kAhead])) fetch(entry);
  }
};

}  // namespace pathsum::detail
