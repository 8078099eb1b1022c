// Sorting that Ctrl-C can stop, since one state may have millions of arcs.
#pragma once

#include <algorithm>
#include <functional>

#include "core/task.h"

namespace pathsum::detail {

/// As `std::ranges::sort`, but linear if the items are in order already.
template <class Range, class Less = std::ranges::less, class Key = std::identity>
void stoppable_sort(Range&& items, const Task& task, Less less = {}, Key key = {}) {
  constexpr std::int64_t kMostUnwatched = 1 << 14;
  if (std::ranges::is_sorted(items, less, key)) return;
  if (std::ssize(items) <= kMostUnwatched) {
    std::ranges::sort(items, less, key);
    return;
  }
  const auto watched = [&](const auto& a, const auto& b) {
    task.advance(2);
    return less(a, b);
  };
  std::ranges::sort(std::forward<Range>(items), watched, key);
}

}  // namespace pathsum::detail
