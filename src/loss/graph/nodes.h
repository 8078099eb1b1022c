// Turning a network's states into nodes, and its arcs into links between them. See plan_view.h.
#pragma once

#include <cstdint>

#include "loss/graph/network.h"
#include "loss/graph/plan_view.h"

namespace pathsum::detail::graph {

inline constexpr const char* kPreparation = "the graph's prepared form";

struct Link {
  Node source;
  Node destination;
  Term term;
};

struct Nodes {
  Node emitting = 0;
  Node count = 0;  ///< the last is the final one
  Buffer<Link> links;
  Buffer<std::int32_t> classes;  ///< for each emitting node
  Buffer<Node> class_starts;
  Buffer<Label> class_columns;

  /// The network is connected, and has no cycle of epsilons.
  Nodes(const Network& network, const Task& task);

  Arrival arrival_at(Node node) const {
    return node < emitting ? Arrival::emitting
                           : (node == count - 1 ? Arrival::final : Arrival::silent);
  }

 private:
  void add_links(const Network& network, const Task& task);
  void split_long_rows(Node Link::* end, Node Link::* other_end, const Task& task);
};

}  // namespace pathsum::detail::graph
