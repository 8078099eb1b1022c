// A finished lattice, and what is made from one.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/task.h"
#include "decode/hotwords.h"
#include "decode/links.h"
#include "decode/path.h"

namespace pathsum::detail::decode {

/// Node 0 starts, and the last one ends.
struct LatticeGraph {
  Frozen<LatticeNode> nodes;
  Frozen<Link> links;  ///< by source
  Frozen<std::int32_t> link_starts;
  Frozen<Cost> to_end;
  /// For each node, the next on a best way to the end that has no cycle.
  Frozen<std::int32_t> onwards;
  bool is_complete = true;
  bool is_tightened = false;

  std::int32_t final_node() const { return static_cast<std::int32_t>(nodes.items.size() - 1); }
  std::int32_t frames() const { return nodes.items.back().frames; }
  std::span<const Link> links_of(std::int32_t node) const {
    const std::int32_t first = link_starts.items[node];
    return links.items.subspan(first, link_starts.items[node + 1] - first);
  }
  bool starts_token(const Link& link, Label blank) const {
    return link.label >= 0 && link.label != blank && link.label != nodes.items[link.source].last;
  }
};

/// What a `Lattice` holds.
struct LatticeState {
  std::shared_ptr<const Setup> setup;
  Hotwords hotwords;
  LatticeGraph graph;
  /// [frames, classes], only in the log semiring.
  Frozen<float> scores;

  std::int64_t bytes() const {
    return static_cast<std::int64_t>(
        graph.nodes.items.size_bytes() + graph.links.items.size_bytes() +
        graph.link_starts.items.size_bytes() + graph.to_end.items.size_bytes() +
        graph.onwards.items.size_bytes() + scores.items.size_bytes());
  }
};

/// The `n` best distinct word sequences, ranked as the setup's semiring says.
std::vector<Hypothesis> best_hypotheses(const LatticeState& lattice, std::int64_t n,
                                        const Task& task);

/// The best path of each of the `n` best distinct word sequences.
std::vector<Path> best_paths(const LatticeGraph& graph, const Setup& setup, std::int64_t n,
                             const Task& task);

/// For each path, the log-sum of the frame scores over all the alignments that say its words.
std::vector<double> sum_alignments(std::span<const Path> paths, const LatticeState& lattice,
                                   const Task& task);

/// The lattice's token sequences or, for a graph, its paths, scored by another setup.
LatticeGraph rescored(const LatticeGraph& graph, const Setup& setup,
                      const HotwordAutomaton* hotwords, const Task& task);

Fsa lattice_as_fsa(const LatticeState& lattice, const Task& task);

}  // namespace pathsum::detail::decode
