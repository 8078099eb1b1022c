// The arcs that the builders make, state by state, for the host and the GPU.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "core/lanes.h"
#include "pathsum/fsa.h"

namespace pathsum::detail {

struct BuiltArc {
  Arc arc;
  Label output;
};

PATHSUM_INLINE bool is_label(std::int64_t id) {
  return id == kEpsilon || (id >= 0 && id <= std::numeric_limits<Label>::max());
}
PATHSUM_INLINE bool is_token(Label label, Label blank) {
  return label != blank && label != kEpsilon;
}

/// The one arc of a state of `linear_fsa`.
PATHSUM_INLINE BuiltArc chain_arc(std::span<const Label> labels, std::span<const Label> outputs,
                                  State state) {
  const bool has_label = state < std::ssize(labels);
  const bool has_output = state < std::ssize(outputs);
  const Label padding = has_label || has_output ? kEpsilon : kFinal;
  return {{state, state + 1, has_label ? labels[state] : padding, 0},
          has_output ? outputs[state] : padding};
}

/// Calls `add(arc, output)` for each arc of a state of `ctc_graph`. State 2i reads the blanks
/// before token i, and state 2i + 1 reads the token's run of frames.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Add>
PATHSUM_INLINE void for_ctc_arcs(std::span<const Label> target, Label blank, State state, Add add) {
  const bool is_in_token = state % 2 == 1;
  const Label column = is_in_token ? target[state / 2] : blank;
  add(Arc{state, state, column, 0}, kEpsilon);
  if (is_in_token) add(Arc{state, state + 1, blank, 0}, kEpsilon);
  const State next = (state + 1) / 2;
  if (next == std::ssize(target)) {
    add(Arc{state, 2 * next + 1, kFinal, 0}, kFinal);
  } else if (target[next] != column) {
    add(Arc{state, 2 * next + 1, target[next], 0}, target[next]);
  }
}

/// State 0 starts, and follows a blank. Each token has a state, in which its run of frames goes on.
struct Topology {
  Label classes;
  Label blank;
  bool is_compact;

  /// For states up to the last, which is `classes`.
  PATHSUM_INLINE std::int64_t arcs_before(std::int64_t state) const {
    return is_compact && state > 0 ? classes + 2 * state - 1 : state * (classes + 1);
  }
  PATHSUM_INLINE std::int64_t arcs() const { return arcs_before(classes); }

  PATHSUM_INLINE BuiltArc arc(State state, Label rank) const {
    const Label last_read = state == 0 ? blank : state <= blank ? state - 1 : state;
    if (is_compact && state > 0) {
      // Not a choice between two whole arcs, which crashes nvcc.
      const bool is_loop = rank == 0;
      return {{state, is_loop ? state : 0, is_loop ? last_read : kEpsilon, 0}, kEpsilon};
    }
    if (rank == classes) return {{state, classes, kFinal, 0}, kFinal};
    const Label column = rank;
    const State next = column == blank ? 0 : column < blank ? column + 1 : column;
    return {{state, next, column, 0}, column != blank && column != last_read ? column : kEpsilon};
  }
};

}  // namespace pathsum::detail
