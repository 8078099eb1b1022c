#include "fsa/connect.h"

#include <algorithm>
#include <numeric>

#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

using Marks = Buffer<std::uint8_t>;
constexpr const char* kSearch = "the search for useful states";

/// States are taken in their order where possible, which reads the arcs in theirs.
Marks reachable_states(const Graph& graph, const Task& task) {
  Marks is_reached = task.buffer<std::uint8_t>(kSearch, graph.num_states);
  auto behind = task.buffer<State>(kSearch);
  is_reached[0] = 1;
  for (State front = 0; front < graph.num_states; ++front) {
    if (is_reached[front] != 0) behind.push_back(front);
    while (!behind.empty()) {
      const std::span<const Arc> arcs = graph.arcs_of(behind.back());
      behind.pop_back();
      for (const Arc& arc : arcs) {
        if (is_reached[arc.destination] != 0 || arc.score == kImpossible) continue;
        is_reached[arc.destination] = 1;
        if (arc.destination < front) behind.push_back(arc.destination);
      }
      task.advance(1 + std::ssize(arcs));
    }
  }
  return is_reached;
}

/// Spreads the marks backwards along the arcs of the `open` states, each arc once.
void mark_predecessors(const Graph& graph, std::span<const State> open, Marks& is_marked,
                       const Task& task) {
  const auto for_open_arcs = [&](auto action) {
    for (const State state : open) {
      for (const Arc& arc : graph.arcs_of(state)) {
        if (arc.score != kImpossible) action(arc);
      }
    }
  };
  auto starts = task.buffer<std::int64_t>(kSearch, std::int64_t{graph.num_states} + 1);
  for_open_arcs([&](const Arc& arc) { ++starts[arc.destination]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto sources = task.buffer<State>(kSearch, starts.back());
  for_open_arcs([&](const Arc& arc) { sources[--starts[arc.destination]] = arc.source; });

  auto pending = task.buffer<State>(kSearch);
  for (State state = 0; state < graph.num_states; ++state) {
    if (is_marked[state] != 0 && starts[state] < starts[state + 1]) pending.push_back(state);
  }
  while (!pending.empty()) {
    const State state = pending.back();
    pending.pop_back();
    for (std::int64_t at = starts[state]; at < starts[state + 1]; ++at) {
      if (std::exchange(is_marked[sources[at]], 1) == 0) pending.push_back(sources[at]);
    }
    task.advance(10 * (1 + starts[state + 1] - starts[state]));
  }
}

void keep_only(const Marks& is_useful, Draft& draft, const Task& task) {
  auto new_ids = task.buffer<State>(kSearch, is_useful.size());
  std::exclusive_scan(is_useful.begin(), is_useful.end(), new_ids.begin(), State{0});
  const auto is_kept = [&](std::int64_t index) {
    const Arc& arc = draft.arcs[index];
    return is_useful[arc.source] != 0 && is_useful[arc.destination] != 0 &&
           arc.score != kImpossible;
  };
  draft.origins.filter(draft.arcs.size(), is_kept);
  draft.second_origins.filter(draft.arcs.size(), is_kept);
  std::int64_t kept = 0;
  for (std::int64_t index = 0; index < draft.arcs.size(); ++index) {
    if (!is_kept(index)) continue;
    const Arc arc = draft.arcs[index];
    if (draft.is_transducer) draft.outputs[kept] = draft.outputs[index];
    draft.arcs[kept++] = {new_ids[arc.source], new_ids[arc.destination], arc.label, arc.score};
  }
  draft.arcs.resize(kept);
  if (draft.is_transducer) draft.outputs.resize(kept);
  draft.finish(new_ids.back(), task);
}

bool is_all_useful(const Graph& graph, const Marks& is_useful) {
  const std::span arcs(graph.arcs, graph.num_arcs);
  return std::ranges::find(is_useful, 0) == is_useful.end() &&
         std::ranges::find(arcs, kImpossible, &Arc::score) == arcs.end();
}

}  // namespace

Marks useful_states(const Graph& graph, const Task& task) {
  Marks is_useful = task.buffer<std::uint8_t>(kSearch, graph.num_states);
  if (graph.is_empty()) return is_useful;
  auto open = task.buffer<State>(kSearch);
  {
    const Marks is_reached = reachable_states(graph, task);
    is_useful[graph.final_state()] = is_reached[graph.final_state()];
    for (State state = graph.final_state() - 1; state >= 0; --state) {
      if (is_reached[state] != 0) open.push_back(state);
    }
  }
  // A few sweeps from the end settle most graphs, without the cost of reversing the arcs.
  constexpr int kMostSweeps = 6;
  const auto settles = [&](State state) {
    task.advance(4);
    const bool leads_on = std::ranges::any_of(graph.arcs_of(state), [&](const Arc& arc) {
      return is_useful[arc.destination] != 0 && arc.score != kImpossible;
    });
    is_useful[state] = leads_on ? 1 : 0;
    return leads_on;
  };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const std::int64_t before = open.size();
    // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile libstdc++'s subrange
    open.resize(std::remove_if(open.begin(), open.end(), settles) - open.begin());
    if (open.empty() || open.size() == before) return is_useful;
    if (2 * open.size() > before) std::ranges::reverse(open);  // the numbers may run backwards
  }
  mark_predecessors(graph, open, is_useful, task);
  return is_useful;
}

Buffer<State> marked_states(const Marks& is_useful, const Task& task) {
  auto states = task.buffer<State>(kSearch);
  for (State state = 0; state < is_useful.size(); ++state) {
    if (is_useful[state] != 0) states.push_back(state);
  }
  return states;
}

void trim(Draft& draft, const Task& task) {
  const Marks is_useful = useful_states(draft.graph(), task);
  if (!is_all_useful(draft.graph(), is_useful)) keep_only(is_useful, draft, task);
}

Trimmed::Trimmed(const Graph& graph, const Task& task, Tracing tracing) : graph_(graph) {
  const Marks is_useful = useful_states(graph, task);
  if (is_all_useful(graph, is_useful)) return;
  copy_ = Draft::copy_of(graph, task, std::min(tracing, Tracing::one));
  keep_only(is_useful, copy_, task);
  graph_ = copy_.graph();
}

void Trimmed::trace_back(Origins& origins, const Task& task) const {
  if (copy_.origins.is_kept()) origins = origins.through(copy_.origins, task);
}

}  // namespace detail

Fsa connect(const Fsa& a, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  const Call call("connect", context);
  const auto on_gpu = [&] { return gpu::automata::connect(call, a, options.arc_maps); };
  if (auto result = made_on_gpu(a, Form::of(a), on_gpu)) return *result;
  return transform(call, a, Form::of(a), options.arc_maps,
                   [](const Graph& graph, const Task& task, Tracing tracing) {
                     Draft draft = Draft::copy_of(graph, task, tracing);
                     trim(draft, task);
                     return draft;
                   });
}

}  // namespace pathsum
