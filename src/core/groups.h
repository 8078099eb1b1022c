// Items grouped by a small key, by a counting sort that keeps their order.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>

#include "core/task.h"

namespace pathsum::detail {

/// There must be fewer than 2^31 items.
template <class T>
struct Groups {
  Buffer<std::int32_t> starts;  ///< [keys + 1]
  Buffer<T> items;

  /// `list(add)` calls `add(key, item)` for each item. It is called twice.
  template <class List>
  Groups(std::int64_t keys, List list, const char* what, const Task& task)
      : starts(task.budget(), what, keys + 2, 0), items(task.budget(), what) {
    list([&](std::int64_t key, const T&) { ++starts[key + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    items.reserve(starts.back());
    items.resize_uninitialised(starts.back());
    list([&](std::int64_t key, const T& item) { items[starts[key + 1]++] = item; });
    starts.pop_back();
    task.advance(keys + 4 * items.size());
  }

  std::int32_t count() const { return static_cast<std::int32_t>(starts.size() - 1); }
  std::int32_t size_of(std::int64_t key) const { return starts[key + 1] - starts[key]; }
  std::span<const T> of(std::int64_t key) const {
    return {items.data() + starts[key], items.data() + starts[key + 1]};
  }
};

}  // namespace pathsum::detail
