// One automaton on the host, as the algorithms read it.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "pathsum/fsa.h"

namespace pathsum::detail {

inline constexpr State kNoState = -1;
inline constexpr State kMostStates = std::numeric_limits<State>::max() - 1;

/// The score of no path at all.
inline constexpr float kImpossible = -std::numeric_limits<float>::infinity();

/// It owns nothing, is valid as fsa.h describes, and numbers its own arcs from 0.
struct Graph {
  const Arc* arcs = nullptr;
  const Label* outputs = nullptr;
  const std::int64_t* offsets = nullptr;  ///< [num_states + 1], counted from `first_arc`
  std::int64_t first_arc = 0;             ///< where `arcs` starts in its batch
  std::int64_t num_arcs = 0;
  State num_states = 0;
  Label epsilon = kEpsilon;
  bool is_transducer = false;

  /// The view must be on the host.
  static Graph of(const FsaView& view, std::int64_t member) {
    const std::int64_t* offsets = view.arc_offsets.data() + view.state_offsets[member];
    const std::int64_t states = view.state_offsets[member + 1] - view.state_offsets[member];
    return {.arcs = view.arcs.data() + offsets[0],
            .outputs = view.is_transducer ? view.outputs.data() + offsets[0] : nullptr,
            .offsets = offsets,
            .first_arc = offsets[0],
            .num_arcs = offsets[states] - offsets[0],
            .num_states = static_cast<State>(states),
            .epsilon = view.epsilon,
            .is_transducer = view.is_transducer};
  }

  bool is_empty() const { return num_states == 0; }
  State final_state() const { return num_states - 1; }

  /// The bounds of a state's arcs. Being constexpr lets kernels call them.
  constexpr std::int64_t begin(State state) const { return offsets[state] - first_arc; }
  constexpr std::int64_t end(State state) const { return offsets[state + 1] - first_arc; }
  constexpr std::span<const Arc> arcs_of(State state) const {
    return {arcs + begin(state), arcs + end(state)};
  }

  /// An acceptor outputs what it reads.
  Label output(std::int64_t arc) const { return is_transducer ? outputs[arc] : arcs[arc].label; }
};

}  // namespace pathsum::detail
