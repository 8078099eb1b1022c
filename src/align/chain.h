// What a path must spell: nodes in order, each a label with an optional blank before it.
//
// A list of ids is a plain chain, where each node follows the one before. Text has alternatives, so
// there a node lists the ways into it. Node 0 is where paths start, and the last node's blank is
// where they end.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/bisect.h"
#include "core/lanes.h"
#include "pathsum/symbols.h"

namespace pathsum::detail::alignment {

using Node = std::int32_t;

// A node's label is a column, or one of these.
inline constexpr Label kNothing = -1;   ///< the first and last nodes'
inline constexpr Label kAnyToken = -2;  ///< the frame's best, but for the blank and the separator
inline constexpr Label kAnything = -3;

struct Way {
  Node from;
  float score;
};

/// The fewest labels that reach a node is its depth. A frame adds at most one to that.
struct DepthBounds {
  std::int32_t most_up_to_here;
  std::int32_t least_from_here;
};

struct ChainView {
  Node size;
  const Label* labels;
  // These are null in a plain chain.
  const std::int32_t* first_ways;  ///< [size + 1]
  const Way* ways;
  const DepthBounds* depths;

  template <class Visit>
  PATHSUM_INLINE void for_each_way(Node node, Visit visit) const {
    if (first_ways == nullptr) return visit(Way{node - 1, 0});
    for (std::int32_t at = first_ways[node]; at < first_ways[node + 1]; ++at) visit(ways[at]);
  }

  PATHSUM_INLINE bool needs_blank(Node from, Node to) const {
    return from < 0 || (labels[from] == labels[to] && labels[to] >= 0);
  }

  /// No node before this one can reach `node`, or a later one, in so many frames.
  PATHSUM_INLINE Node first_to_reach(Node node, std::int64_t frames) const {
    if (depths == nullptr) return static_cast<Node>(max_of<std::int64_t>(node - frames, 0));
    return first_as_deep(&DepthBounds::most_up_to_here, depths[node].least_from_here - frames);
  }

  /// No path has reached this node, or a later one, after so many frames.
  PATHSUM_INLINE Node first_unreached(std::int64_t frames) const {
    if (depths == nullptr) return static_cast<Node>(min_of<std::int64_t>(frames + 1, size));
    return first_as_deep(&DepthBounds::least_from_here, frames + 1);
  }

 private:
  PATHSUM_INLINE Node first_as_deep(std::int32_t DepthBounds::* bound, std::int64_t depth) const {
    return count_leading(size, [&](Node node) { return depths[node].*bound < depth; });
  }
};

struct Chain {
  std::vector<Label> labels;
  std::vector<std::int32_t> first_ways = {};
  std::vector<Way> ways = {};
  std::vector<DepthBounds> depths = {};
  /// The distinct columns among the labels, after the blank.
  std::vector<Label> columns = {};

  static Chain plain(std::span<const Label> ids, Label blank);

  ChainView view() const;
  std::int64_t frames_needed() const;
};

/// Makes a chain a step at a time, where a step is a choice among spellings.
class ChainBuilder {
 public:
  struct Spelling {
    std::vector<Label> labels;
    float score = 0;
  };

  /// An empty spelling lets paths pass the step by.
  void add(std::span<const Spelling> choices);
  void add_optional(Label label);
  Node size() const { return static_cast<Node>(chain_.labels.size()); }
  Chain finish(Label blank) &&;

 private:
  void add_node(Label label, std::span<const Node> sources, float score);

  Chain chain_{.labels = {kNothing}, .first_ways = {0, 0}};
  std::vector<Node> ends_ = {0};  ///< where paths stand after the steps so far
};

}  // namespace pathsum::detail::alignment
