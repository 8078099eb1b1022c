// Hotwords as an Aho-Corasick automaton, whose cost for a step does not depend on their number.
//
// Where words are spelled, it reads characters, with a break between words and at either end.
// Otherwise it reads word ids. A hotword earns its boost at its last symbol. Before that, a share
// of the boost only guides the pruning.
#pragma once

#include <cstdint>
#include <span>

#include "decode/moves.h"

namespace pathsum::detail::decode {

/// It owns nothing, and may be on the host or on a GPU.
struct HotwordView {
  static constexpr Symbol kBreak = -1;

  struct State {
    std::uint64_t child_bits = 0;  ///< each child's symbol, modulo 64
    std::int32_t parent = 0;
    Symbol symbol = 0;
    std::int32_t fallback = 0;
    std::int32_t depth = 0;
    float reward = 0;
    float promise = 0;
  };

  std::span<const State> states;
  std::span<const std::int32_t> slots;  ///< states, by their parent and symbol; 0 for none
  std::int32_t start = 0;

  PATHSUM_INLINE float promise(std::int32_t state) const { return states[state].promise; }

  PATHSUM_INLINE void step(Move& move, Symbol symbol) const {
    std::int32_t& state = move.next.hot;
    if (state == 0 && start != 0 && symbol != kBreak) return;
    state = next(state, symbol);
    move.extra += states[state].reward;
  }

  PATHSUM_ANYWHERE std::size_t slot_of(std::int32_t state, Symbol symbol) const {
    std::size_t at = hash_with(hash_with(0, state), symbol) & (slots.size() - 1);
    while (slots[at] != 0 &&
           (states[slots[at]].parent != state || states[slots[at]].symbol != symbol)) {
      at = (at + 1) & (slots.size() - 1);
    }
    return at;
  }

  PATHSUM_ANYWHERE std::int32_t next(std::int32_t state, Symbol symbol) const {
    for (;; state = states[state].fallback) {
      if ((states[state].child_bits >> (symbol & 63) & 1) != 0) {
        if (const std::int32_t child = slots[slot_of(state, symbol)]; child != 0) return child;
      }
      if (state == 0) return 0;
    }
  }

  /// As `Tables::move_arrays`.
  template <class MoveArray>
  void move_arrays(MoveArray move) {
    states = move(states);
    slots = move(slots);
  }
};

}  // namespace pathsum::detail::decode
