// The order of one state's arcs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "fsa/label_order.h"
#include "fsa/side.h"
#include "fsa/sorting.h"

namespace pathsum::detail {

struct RankedArc {
  std::uint64_t label_and_destination;
  std::int64_t arc;  ///< breaks ties, which makes the sort stable

  auto operator<=>(const RankedArc&) const = default;
};

/// Fills `ranks` with the state's arcs, in order.
inline void rank_arcs(const Graph& graph, State state, Side side, Buffer<RankedArc>& ranks,
                      const Task& task) {
  const std::int64_t first = graph.begin(state);
  const std::int64_t count = graph.end(state) - first;
  const auto key_of = [&](std::int64_t at) {
    const std::int64_t arc = first + at;
    return sort_key(label_on(side, graph, arc), graph.epsilon, graph.arcs[arc].destination);
  };
  ranks.resize_uninitialised(count);
  constexpr std::int64_t kFew = 16;
  if (count > kFew) {
    for (std::int64_t at = 0; at < count; ++at) ranks[at] = {key_of(at), first + at};
    if (!std::ranges::is_sorted(ranks)) stoppable_sort(ranks, task);
    return;
  }
  // Counting the arcs that go before each has no branch to mispredict.
  std::array<std::uint64_t, kFew> keys;  // NOLINT(*-member-init)
  for (std::int64_t at = 0; at < count; ++at) keys[at] = key_of(at);
  for (std::int64_t at = 0; at < count; ++at) {
    std::int64_t place = 0;
    for (std::int64_t other = 0; other < count; ++other) {
      place += keys[other] < keys[at] + (other < at ? 1 : 0) ? 1 : 0;
    }
    ranks[place] = {keys[at], first + at};
  }
}

}  // namespace pathsum::detail
