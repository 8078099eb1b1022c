// Checkpointing: a forward-backward pass that holds only a window of frames at a time.
//
// The first pass keeps just the state at the start of each window. The second takes the windows
// last to first, and recomputes each from its checkpoint. It is the same arithmetic, so the result
// does not depend on the window.
#pragma once

#include <cstdint>

#include "core/lanes.h"

namespace pathsum::detail {

struct Windows {
  std::int64_t frames;
  std::int64_t length;

  /// At least one, so that an utterance without frames is still visited.
  PATHSUM_INLINE std::int64_t count() const {
    return max_of<std::int64_t>(1, ceil_div(frames, length));
  }
  PATHSUM_INLINE std::int64_t begin(std::int64_t window) const { return window * length; }
  PATHSUM_INLINE std::int64_t end(std::int64_t window) const {
    return min_of(frames, (window + 1) * length);
  }
};

/// One stop on the way through the windows and, if there is a second pass, back again.
struct Visit {
  std::int64_t window;
  bool is_first;  ///< the first pass has not been here before
  bool keeps;     ///< the second pass runs here, and needs the first pass's states

  static PATHSUM_INLINE std::int64_t count(std::int64_t windows, bool has_second_pass) {
    return has_second_pass ? 2 * windows - 1 : windows;
  }
  static PATHSUM_INLINE Visit at(std::int64_t index, std::int64_t windows, bool has_second_pass) {
    const std::int64_t last = windows - 1;
    return {index <= last ? index : 2 * last - index, index <= last,
            has_second_pass && index >= last};
  }
};

// Below, a window is a multiple of `step` frames, and needs `bytes(window)` of memory.

inline std::int64_t whole_window(std::int64_t frames, std::int64_t step) {
  return max_of(step, round_up(frames, step));
}

/// The window that needs the least memory, to within a few percent: near the square root of
/// `frames` if each window has a checkpoint.
template <class Bytes>
std::int64_t leanest_window(std::int64_t frames, std::int64_t step, Bytes bytes) {
  std::int64_t leanest = whole_window(frames, step);
  std::int64_t least = bytes(leanest);
  for (std::int64_t window = step; window < frames; window = round_up(window * 5 / 4 + 1, step)) {
    if (const std::int64_t needed = bytes(window); needed < least) {
      least = needed;
      leanest = window;
    }
  }
  return leanest;
}

/// The longest window within `budget`, to within a fifth, or else the leanest.
template <class Bytes>
std::int64_t longest_window(std::int64_t frames, std::int64_t step, std::int64_t budget,
                            Bytes bytes) {
  for (std::int64_t window = whole_window(frames, step); window > 0;
       window = window * 4 / 5 / step * step) {
    if (bytes(window) <= budget) return window;
  }
  return leanest_window(frames, step, bytes);
}

}  // namespace pathsum::detail
