// Finding a graph's state among the few that a frame holds.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "core/task.h"
#include "fsa/graph.h"

namespace pathsum::detail::dense {

/// An open-addressed table that is sized anew for each frame, so that it stays in the cache.
class StateTable {
 public:
  struct Slot {
    State state = kNoState;
    std::int32_t value = std::numeric_limits<std::int32_t>::max();
  };

  StateTable(const Task& task, State states, const char* what)
      : slots_(task.buffer<Slot>(what)), states_(states) {}

  /// Empties it, with room for so many.
  void reset(std::int64_t count) {
    const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(2 * count + 8)));
    const bool is_direct = states_ <= std::int64_t{2} << bits;
    factor_ = is_direct ? 1 : 0x9e3779b1;
    shift_ = is_direct ? 0 : 32 - bits;
    slots_.clear();
    slots_.resize(is_direct ? states_ : std::int64_t{1} << bits);
  }

  /// The state's slot, or the empty one where it would go.
  Slot& slot_of(State state) {
    std::int64_t at = (static_cast<std::uint32_t>(state) * factor_) >> shift_;
    // It is one branch, which is seldom taken: a slot holds another state.
    while (std::min<std::uint32_t>(slots_[at].state ^ state, ~slots_[at].state) != 0) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return slots_[at];
  }

 private:
  Buffer<Slot> slots_;
  State states_;
  std::uint32_t factor_ = 1;
  int shift_ = 0;
};

}  // namespace pathsum::detail::dense
