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

}  // namespace pathsum::detail::k2
