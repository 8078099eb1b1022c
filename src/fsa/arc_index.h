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

/// A table of where one state's labels start, by their high bits. It points at the arcs themselves
/// if they are in order, and otherwise at a sorted list of them. A search takes constant time if
/// the labels are evenly spread, and logarithmic time at worst.
class StateIndex {
 public:
  StateIndex(const Graph& graph, State state, Side side, const Task& task);

  State state() const { return state_; }

  /// Calls `action(arc)` for the arcs that have the label, in their order.
  template <class Action>
  PATHSUM_INLINE void for_each(Label label, Action action) const {
    if (!entries_.empty()) {
      search(
          key_of(label), [&](Place at) { return entries_[at].key; },
          [&](Place at) { action(first_arc_ + entries_[at].place); });
    } else if (label >= 0) {
      search(
          key_of(label), [&](Place at) { return key_at(at); },
          [&](Place at) { action(first_arc_ + at); });
    } else {
      const auto scan = [&](Place begin, Place end) {
        for (Place at = begin; at < end; ++at) {
          if (label_at(at) == label) action(first_arc_ + at);
        }
      };
      scan(0, starts_[0]);
      scan(starts_.back(), count_);
    }
  }

 private:
  using Key = std::uint32_t;
  using Place = std::uint32_t;  ///< among the state's arcs

  struct Entry {
    Key key;
    Place place;

    auto operator<=>(const Entry&) const = default;
  };

  /// Counts from the lowest label.
  static Key key_of(Label label) { return static_cast<Key>(std::int64_t{label} - kEpsilon); }
  Label label_at(Place at) const { return outputs_ != nullptr ? outputs_[at] : arcs_[at].label; }
  Key key_at(Place at) const { return key_of(label_at(at)); }

  template <class KeyAt, class Action>
  PATHSUM_INLINE void search(Key key, KeyAt key_in, Action action) const {
    const std::int64_t bucket = key >> shift_;
    if (bucket + 1 >= starts_.size()) return;
    Place at = starts_[bucket];
    const Place end = starts_[bucket + 1];
    for (Place above = shift_ == 0 ? at : end; at < above;) {
      const Place middle = at + (above - at) / 2;
      if (key_in(middle) < key) {
        at = middle + 1;
      } else {
        above = middle;
      }
    }
    for (; at < end && key_in(at) == key; ++at) action(at);
  }

  void make_table(Key highest, Place fill, const Task& task);
  /// False unless the labels rise. Negative ones may lie at either end, as each way of sorting has
  /// it.
  bool index_in_place(const Task& task);
  void index_sorted_list(const Task& task);

  State state_;
  int shift_ = 0;
  std::int64_t first_arc_;
  Place count_;
  const Arc* arcs_;
  const Label* outputs_;  ///< null if the labels are those in `arcs_`
  Buffer<Place> starts_;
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
