#include "fsa/k2/properties.h"

#include <algorithm>

#include "fsa/connect.h"
#include "fsa/label_order.h"

namespace pathsum::detail::k2 {
namespace {

constexpr int kValid = 1;
constexpr int kNonempty = 2;
constexpr int kTopSorted = 4;
constexpr int kAcyclic = 8;
constexpr int kArcSorted = 0x10;
constexpr int kDeterministic = 0x20;
constexpr int kEpsilonFree = 0x40;
/// Each state but the first has an arc from another; each but the last has one to another.
constexpr int kMaybeAccessible = 0x80;
constexpr int kMaybeCoaccessible = 0x100;
constexpr int kAll = 0x1ff;

/// The bits that a graph lacks. If kValid is one, the others mean nothing.
int missing_properties(const Graph& graph, Buffer<std::uint8_t>& is_entered) {
  if (graph.is_empty()) return kNonempty;
  const State last = graph.final_state();
  if (last == 0 || graph.begin(last) != graph.num_arcs) return kValid;
  int missing = graph.num_arcs == 0 ? kNonempty : 0;
  const auto lacks = [&](bool condition, int bits) { missing |= condition ? bits : 0; };
  is_entered.clear();
  is_entered.resize(graph.num_states);
  std::uint8_t* entered = is_entered.data();
  entered[0] = 1;
  for (State state = 0; state < last; ++state) {
    std::uint64_t previous = 0;
    bool is_left = false;
    for (const Arc& arc : graph.arcs_of(state)) {
      if (arc.source != state || arc.destination < 0 || arc.destination > last ||
          arc.label < kFinal || (arc.label == kFinal) != (arc.destination == last)) {
        return kValid;
      }
      // With no label as epsilon, a key's upper half is never 0.
      const std::uint64_t key = sort_key(arc.label, kEpsilon, arc.destination);
      lacks(key < previous, kArcSorted | kDeterministic);
      lacks(key >> 32 == previous >> 32, kDeterministic);
      lacks(arc.destination < state, kTopSorted);
      lacks(arc.destination <= state, kAcyclic);
      lacks(arc.label == kZero, kEpsilonFree);
      const bool moves = arc.destination != state;
      entered[moves ? arc.destination : 0] = 1;
      is_left |= moves;
      previous = key;
    }
    lacks(!is_left, kMaybeCoaccessible);
  }
  lacks(std::ranges::find(is_entered, 0) != is_entered.end(), kMaybeAccessible);
  return missing;
}

}  // namespace

int properties_of(const Fsa& a, const Task& task) {
  auto is_entered = task.buffer<std::uint8_t>("the states' marks");
  int missing = 0;
  for_graphs(a, [&](const Graph& graph) { missing |= missing_properties(graph, is_entered); });
  if ((missing & kValid) != 0) validate(task.call(), a.view());  // which words the error
  return kAll & ~missing;
}

bool is_connected(const Fsa& a, const Task& task) {
  const std::span<const Arc> arcs = a.view().arcs;
  bool is_so = std::ranges::find(arcs, kImpossible, &Arc::score) == arcs.end();
  for_graphs(a, [&](const Graph& graph) {
    is_so = is_so && std::ranges::count(useful_states(graph, task), 0) == 0;
  });
  return is_so;
}

void check_scores(const Fsa& a, const Task& task) {
  for (std::int64_t arc = 0; arc < a.num_arcs(); ++arc) {
    checked_score(task.call(), arc, a.view().arcs[arc].score);
  }
}

State count_states(std::span<const Arc> arcs, const Task& task) {
  std::int64_t highest = -2;
  for (auto arc = arcs.rbegin(); arc != arcs.rend(); ++arc) {
    if (arc->label == kFinal) return next_state(std::max(arc->destination, 0), task) + 1;
    highest = std::max<std::int64_t>({highest, arc->source, arc->destination});
  }
  return next_state(highest + 2, task);
}

Columns offsets_of_arcs(std::span<const Arc> arcs, Indexes state_offsets, Indexes first_arcs,
                        const Task& task) {
  const Rows states{state_offsets, std::max(state_offsets.back(), 0)};
  const Rows members{first_arcs, std::ssize(arcs)};
  if (state_offsets.front() != 0 || first_arcs.front() != 0 || first_arcs.back() != members.total) {
    task.fail("the batch's offsets do not cover its ", arcs.size(), " arcs");
  }
  auto offsets = task.buffer<std::int64_t>("the states' offsets", states.total + 1);
  for (std::int64_t member = 0; member < members.size(); ++member) {
    const auto [first, beyond] = states.of(member, task);
    const auto [begin, end] = members.of(member, task);
    State previous = 0;
    for (Index arc = begin; arc < end; ++arc) {
      const State source = arcs[arc].source;
      if (source < previous || source >= beyond - first) {
        task.fail("arc ", arc, " leaves state ", source, ", but arcs must be in the order of their",
                  " sources, which are 0 to ", beyond - first - 2);
      }
      offsets[first + source + 1] = arc + 1;
      previous = source;
    }
  }
  for (std::int64_t state = 0; state < states.total; ++state) {
    offsets[state + 1] = std::max(offsets[state + 1], offsets[state]);
  }
  return {Column::of(std::move(offsets))};
}

}  // namespace pathsum::detail::k2
