// A graph as the kernels read it, on the host or a GPU.
//
// Its states become nodes. An emitting node is entered only by arcs of one label, which is its
// class, so a frame is a sparse product and then a multiplication by each node's emission. A silent
// node sums other nodes of the same frame: it follows epsilons, and joins up a state that had to be
// split by label. Node 0 starts, the emitting nodes come next, class by class, and the silent last.
#pragma once

#include <cstdint>

#include "loss/graph/formula.h"

namespace pathsum::detail {
class Task;
}

namespace pathsum::detail::graph {

using Node = std::int32_t;
inline constexpr Node kStartNode = 0;
inline constexpr Node kNoNode = -1;

inline constexpr int kPanelRows = 8;

/// Rows of a product that are summed together. Each step has a slot for every row. In the shared
/// steps, which come first, the rows all read one node; in the others each reads its own.
struct Panel {
  Node rows[kPanelRows];  ///< kNoNode where there is none
  std::int32_t shared_steps;
  std::int32_t own_steps;
  std::int32_t first_column;
  std::int32_t first_slot;

  PATHSUM_INLINE std::int32_t steps() const { return shared_steps + own_steps; }
  PATHSUM_INLINE std::int32_t slot(std::int32_t step, int row) const {
    return first_slot + step * kPanelRows + row;
  }
  /// Where in `Product::columns` that slot's node is.
  PATHSUM_INLINE std::int32_t column(std::int32_t step, int row) const {
    if (step < shared_steps) return first_column + step;
    return first_column + shared_steps + (step - shared_steps) * kPanelRows + row;
  }
};

/// What kind of node a link leads to.
enum class Arrival : std::uint8_t { silent, emitting, final };

/// A link's term and arrival. Zero is a slot with no link, which reads node 0.
struct Slot {
  std::int32_t word;

  static Slot of(Term term, Arrival arrival) { return {term << 2 | static_cast<int>(arrival)}; }
  PATHSUM_INLINE Term term() const { return word >> 2; }
  PATHSUM_INLINE Arrival arrival() const { return static_cast<Arrival>(word & 3); }
};

/// One frame, in one direction. Each stage reads the nodes that earlier ones wrote. The last gives
/// the emitting nodes of the next frame, and the others the silent nodes of this one.
struct Product {
  const Panel* panels;
  const std::int32_t* stage_starts;  ///< [stages + 1], into `panels`
  const Node* columns;
  const Slot* slots;
  std::int32_t stages;
  std::int32_t panel_count;
  std::int32_t slot_count;
};

struct PlanView {
  Product forward;             ///< each row sums the links into its node; final arcs are left out
  Product backward;            ///< each row sums the links out of its node
  const std::int32_t* places;  ///< each node's row in `backward`, counted over all the panels

  Node emitting;  ///< how many there are, padded to whole panels
  Node nodes;     ///< the last is the final one
  std::int32_t class_count;
  std::int32_t padded_classes;       ///< whole panels, with at least one class that never emits
  const std::int32_t* node_classes;  ///< [emitting]
  const Node* class_starts;          ///< [class_count + 1]
  const Label* class_columns;        ///< [class_count]

  /// Whether one scale for a whole frame is worth trying.
  bool is_well_connected;

  const Formula* formulas;
  Term term_count;
  std::int32_t depths;
  const Term* terms_by_depth;        ///< a formula uses only those of lesser depth
  const std::int32_t* depth_starts;  ///< [depths + 1]
  /// What each term goes into, if there are parameters: 2 * formula, plus 1 for its second term; or
  /// the complement of a slot of `backward`.
  const std::int32_t* users;
  const std::int32_t* user_starts;

  PATHSUM_INLINE Node final_node() const { return nodes - 1; }
};

/// Throws a LimitError if there are too many of anything for a plan to count.
void fail_for_size(const Task& task);
inline constexpr std::int64_t kLargestPlan = std::int64_t{1} << 29;
inline void check_size(std::int64_t count, const Task& task) {
  if (count >= kLargestPlan) fail_for_size(task);
}

}  // namespace pathsum::detail::graph
