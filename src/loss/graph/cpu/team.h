// The team, as terms.h describes one, of a single CPU thread.
#pragma once

#include <cstdint>

#include "core/lanes.h"

namespace pathsum::detail::graph {

struct OneThread {
  template <class Action>
  static PATHSUM_INLINE void for_each(std::int32_t begin, std::int32_t end, Action action) {
    for (std::int32_t at = begin; at < end; ++at) action(at);
  }
  static PATHSUM_INLINE void sync() {}
  static PATHSUM_INLINE bool is_leader() { return true; }
  static PATHSUM_INLINE double highest(double value) { return value; }
};

}  // namespace pathsum::detail::graph
