// What a drawing of an automaton says, whatever its format.
#pragma once

#include <string>
#include <vector>

#include "core/task.h"
#include "pathsum/fsa.h"

namespace pathsum::detail {

/// One automaton, without its last state. The texts have no control characters.
struct Picture {
  struct Node {
    bool is_final = false;
    /// Of its final arcs. Empty for a single 0.
    std::string final_scores;
  };
  struct Edge {
    State source;
    State destination;
    std::string text;
  };

  /// Empty for an automaton that has states and is not in a batch.
  std::string caption;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

/// One for each automaton. Throws a LimitError, at once, if there is too much to draw.
std::vector<Picture> pictures_of(const Fsa& fsa, const DrawOptions& options, const Task& task);

std::string dot_of(const std::vector<Picture>& pictures);
std::string svg_of(const std::vector<Picture>& pictures, const Task& task);

}  // namespace pathsum::detail
