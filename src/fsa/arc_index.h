// Finding a state's arcs by label, whatever their order.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <span>

#include "core/hash_index.h"
#include "core/task.h"
#include "fsa/side.h"

namespace pathsum::detail {

/// One state's arcs, sorted by label, under a table of the labels' high bits. A search takes
/// constant time if the labels are evenly spread, and logarithmic time at worst.
class StateIndex {
 public:
  /// Arcs of score -inf are left out.
  StateIndex(const Graph& graph, State state, Side side, const Task& task);

  State state() const { return state_; }
  std::int64_t size() const { return entries_.size(); }

  /// Calls `action(arc)` for the arcs that have the label, in their order.
  template <class Action>
  PATHSUM_INLINE void for_each(Label label, Action action) const {
    const std::uint32_t key = key_of(label);
    const std::int64_t bucket = key >> shift_;
    if (bucket + 1 >= starts_.size()) return;
    const Entry* entry = entries_.data() + starts_[bucket];
    const Entry* end = entries_.data() + starts_[bucket + 1];
    if (shift_ > 0) entry = std::ranges::lower_bound(entry, end, key, {}, &Entry::key);
    for (; entry != end && entry->key == key; ++entry) action(first_arc_ + entry->place);
  }

 private:
  struct Entry {
    std::uint32_t key;
    std::uint32_t place;  ///< among the state's arcs

    auto operator<=>(const Entry&) const = default;
  };

  /// Counts from the lowest label.
  static std::uint32_t key_of(Label label) {
    return static_cast<std::uint32_t>(std::int64_t{label} - kEpsilon);
  }

  State state_;
  int shift_ = 0;
  std::int64_t first_arc_;
  Buffer<std::uint32_t> starts_;
  Buffer<Entry> entries_;
};

/// Indexes each state of one graph when it is first asked for, so that the cost follows the part
/// of the graph that is visited. Tasks of the same budget may share it, on any threads.
class ArcIndex {
 public:
  ArcIndex(Budget& budget, Side side);
  ArcIndex(const ArcIndex&) = delete;
  ArcIndex& operator=(const ArcIndex&) = delete;
  ~ArcIndex();

  /// Always give it the same graph. The result lasts as long as this does.
  const StateIndex& of(const Graph& graph, State state, const Task& task);

 private:
  Budget& budget_;
  Side side_;
  std::mutex mutex_;
  HashIndex places_;
  std::deque<StateIndex> states_;
};

}  // namespace pathsum::detail
