#include "lang/ctc_target.h"

#include <algorithm>

namespace pathsum::detail {
namespace {

constexpr Label kBlank = 0;

/// Whether the state has a scoreless arc with that label and destination.
bool leads(const Graph& graph, State source, Label label, State destination) {
  const std::span<const Arc> arcs = graph.arcs_of(source);
  return std::ranges::find(arcs, Arc{source, destination, label, 0}) != arcs.end();
}

}  // namespace

std::optional<std::vector<Label>> ctc_target_of(const Graph& graph) {
  std::vector<Label> target;
  State blank = 0;
  State token = kNoState;
  // A graph with a longer cycle than a self-loop would never come to a final arc.
  while (std::ssize(target) < graph.num_states) {
    const std::span<const Arc> ways = graph.arcs_of(blank);
    if (ways.size() != 2 || !leads(graph, blank, kBlank, blank)) break;
    const Arc onward = ways[ways[0].label == kBlank ? 1 : 0];
    if (onward.label == kBlank || onward.score != 0) break;
    if (token != kNoState) {
      const bool may_skip = onward.label != target.back();
      if (graph.arcs_of(token).size() != (may_skip ? 3 : 2) ||
          !leads(graph, token, target.back(), token) || !leads(graph, token, kBlank, blank) ||
          (may_skip && !leads(graph, token, onward.label, onward.destination))) {
        break;
      }
    }
    if (onward.label == kFinal) return target;
    target.push_back(onward.label);
    token = onward.destination;
    const auto to_blank = std::ranges::find(graph.arcs_of(token), kBlank, &Arc::label);
    if (to_blank == graph.arcs_of(token).end()) break;
    blank = to_blank->destination;
  }
  return std::nullopt;
}

}  // namespace pathsum::detail
