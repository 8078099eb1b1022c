// Hotwords as an Aho-Corasick automaton, whose cost for a step does not depend on their number.
//
// Where words are spelled, it reads characters, with a break between words and at either end.
// Otherwise it reads word ids. A hotword earns its boost at its last symbol. Before that, a share
// of the boost only guides the pruning.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/cache.h"
#include "decode/model.h"

namespace pathsum::detail::decode {

struct HotwordList {
  std::vector<Hotword> hotwords;
  Cache automata;
};

class HotwordAutomaton {
 public:
  static constexpr Symbol kBreak = -1;

  /// Warns of those that the decoder can never say.
  HotwordAutomaton(std::span<const Hotword> hotwords, const Setup& setup, const Task& task);

  std::int32_t start() const { return start_; }
  float promise(std::int32_t state) const { return states_[state].promise; }

  PATHSUM_INLINE void step(Move& move, Symbol symbol) const {
    std::int32_t& state = move.next.hot;
    if (state == 0 && start_ != 0 && symbol != kBreak) return;
    state = next(state, symbol);
    move.extra += states_[state].reward;
  }

 private:
  struct State {
    std::uint64_t child_bits = 0;  ///< each child's symbol, modulo 64
    std::int32_t parent = 0;
    Symbol symbol = 0;
    std::int32_t fallback = 0;
    std::int32_t depth = 0;
    float reward = 0;
    float promise = 0;
  };

  void add(std::span<const Symbol> symbols, double boost);
  void link_fallbacks(const Task& task);

  std::size_t slot_of(std::int32_t state, Symbol symbol) const {
    std::size_t at = hash_with(hash_with(0, state), symbol) & (slots_.size() - 1);
    while (slots_[at] != 0 &&
           (states_[slots_[at]].parent != state || states_[slots_[at]].symbol != symbol)) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }

  std::int32_t next(std::int32_t state, Symbol symbol) const {
    for (;; state = states_[state].fallback) {
      if ((states_[state].child_bits >> (symbol & 63) & 1) != 0) {
        if (const std::int32_t child = slots_[slot_of(state, symbol)]; child != 0) return child;
      }
      if (state == 0) return 0;
    }
  }

  std::vector<State> states_;
  std::vector<std::int32_t> slots_;  ///< states, by their parent and symbol; 0 where there is none
  std::int32_t start_ = 0;
};

}  // namespace pathsum::detail::decode
