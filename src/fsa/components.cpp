#include "fsa/components.h"

#include <algorithm>
#include <limits>

namespace pathsum::detail {
namespace {

constexpr const char* kSearch = "the search for cycles";

bool is_in_order(const Graph& graph) {
  return std::ranges::all_of(std::span(graph.arcs, graph.num_arcs), [](const Arc& arc) {
    return arc.source <= arc.destination || arc.score == kImpossible;
  });
}

/// Appends the components last to first, each with its states in the order that they were left.
void search(const Graph& graph, Buffer<State>& states, Buffer<State>& sizes, const Task& task) {
  constexpr State kUnseen = 0;
  constexpr State kPlaced = std::numeric_limits<State>::max();
  struct Visit {
    std::int64_t arc;
    State state;
    State number;
  };
  // For each state, the lowest number of a visit that it is known to lead back to.
  auto lowest = task.buffer<State>(kSearch, graph.num_states, kUnseen);
  auto visits = task.buffer<Visit>(kSearch);
  auto left = task.buffer<State>(kSearch);
  State count = 0;
  const auto enter = [&](State state) {
    lowest[state] = ++count;
    visits.push_back({graph.begin(state), state, count});
    task.advance(20 + 4 * std::ssize(graph.arcs_of(state)));
  };
  const auto leave = [&](const Visit visit) {
    visits.pop_back();
    left.push_back(visit.state);
    if (lowest[visit.state] != visit.number) return;
    std::int64_t first = left.size();
    while (first > 0 && lowest[left[first - 1]] >= visit.number) lowest[left[--first]] = kPlaced;
    states.append({left.begin() + first, left.end()});
    sizes.push_back(static_cast<State>(left.size() - first));
    left.resize(first);
  };
  for (State root = 0; root < graph.num_states; ++root) {
    if (lowest[root] == kUnseen) enter(root);
    while (!visits.empty()) {
      Visit& visit = visits.back();
      const std::int64_t end = graph.end(visit.state);
      for (; visit.arc < end; ++visit.arc) {
        const Arc& arc = graph.arcs[visit.arc];
        if (arc.score == kImpossible) continue;
        if (lowest[arc.destination] == kUnseen) break;
        lowest[visit.state] = std::min(lowest[visit.state], lowest[arc.destination]);
      }
      if (visit.arc < end) {
        enter(graph.arcs[visit.arc].destination);
      } else {
        leave(visit);
      }
    }
  }
}

}  // namespace

Components::Components(const Graph& graph, const Task& task)
    : states(task.budget(), kSearch), starts(task.budget(), kSearch) {
  states.reserve(graph.num_states);
  if (is_in_order(graph)) {
    starts.resize(graph.num_states, 1);
    for (State state = 0; state < graph.num_states; ++state) states.push_back(state);
  } else {
    search(graph, states, starts, task);
    std::ranges::reverse(states);
    std::ranges::reverse(starts);
  }
  // `starts` holds the sizes so far.
  is_cyclic = task.buffer<std::uint8_t>(kSearch, starts.size());
  of_state = task.buffer<State>(kSearch, graph.num_states);
  State place = 0;
  for (State component = 0; component < count(); ++component) {
    const State size = std::exchange(starts[component], place);
    for (const State end = place + size; place < end; ++place) of_state[states[place]] = component;
    is_cyclic[component] = size > 1 ? 1 : 0;
  }
  starts.push_back(place);
  for (const Arc& arc : std::span(graph.arcs, graph.num_arcs)) {
    if (arc.source == arc.destination && arc.score != kImpossible) {
      is_cyclic[of_state[arc.source]] = 1;
    }
  }
  task.advance(graph.num_arcs);
}

}  // namespace pathsum::detail
