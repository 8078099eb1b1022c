// Binary searches, for the host or for one thread of a kernel.
#pragma once

#include <cstdint>

#include "core/lanes.h"

namespace pathsum::detail {

/// How many of 0 to `count` satisfy `is_before`, which holds for a leading run of them.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Count, class IsBefore>
PATHSUM_INLINE Count count_leading(Count count, IsBefore is_before) {
  Count low = 0;
  while (low < count) {
    const Count middle = low + (count - low) / 2;
    if (is_before(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

/// Of `rows` that lie end to end, the one that holds `item`; or the last, for an item beyond them.
template <class Start>
PATHSUM_INLINE std::int32_t row_holding(const Start* starts, std::int32_t rows, std::int64_t item) {
  return count_leading(rows, [&](std::int32_t row) { return starts[row] <= item; }) - 1;
}

}  // namespace pathsum::detail
