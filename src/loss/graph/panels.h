// Packing the rows of a sparse product into panels.
//
// A step that all of a panel's rows share costs about as much as three links on their own, so rows
// that read the same nodes go together. The graphs of language models are mostly such blocks.
#pragma once

#include <cstdint>
#include <span>

#include "core/groups.h"
#include "loss/graph/plan_view.h"

namespace pathsum::detail::graph {

struct Entry {
  Node column;
  Slot slot;
};

/// The arrays of a `Product`.
class Panels {
 public:
  Buffer<Panel> panels;
  Buffer<std::int32_t> stage_starts;
  Buffer<Node> columns;
  Buffer<Slot> slots;

  /// `rows` has each node's entries. It and the task must outlive this.
  Panels(const Groups<Entry>& rows, const Task& task);

  void add_stage(std::span<const Node> nodes);

 private:
  /// The rows of the panel in hand that read a node, as bits, and their shared step.
  struct Use {
    std::uint32_t rows = 0;
    std::int32_t step = -1;
  };

  void add_similar_rows();
  void add_panel(std::span<const Node> nodes);
  void add_shared_steps(std::span<const Node> nodes, Panel& panel);

  const Groups<Entry>& rows_;
  const Task& task_;
  Buffer<Use> uses_;
  Buffer<Node> waiting_;  ///< the stage's rows, longest first
};

}  // namespace pathsum::detail::graph
