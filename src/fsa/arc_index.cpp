#include "fsa/arc_index.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "fsa/sorting.h"

namespace pathsum::detail {
namespace {

constexpr const char* kIndex = "the index of arcs by label";

std::uint32_t count_arcs(const Graph& graph, State state, const Task& task) {
  constexpr std::int64_t kMost = std::numeric_limits<std::uint32_t>::max();
  const std::int64_t count = graph.end(state) - graph.begin(state);
  if (count > kMost) {
    task.fail<LimitError>("state ", state, " has ", count, " arcs, but the limit is ", kMost);
  }
  return static_cast<std::uint32_t>(count);
}

}  // namespace

StateIndex::StateIndex(const Graph& graph, State state, Side side, const Task& task)
    : state_(state),
      first_arc_(graph.begin(state)),
      count_(count_arcs(graph, state, task)),
      arcs_(graph.arcs + first_arc_),
      outputs_(side == Side::output && graph.is_transducer ? graph.outputs + first_arc_ : nullptr) {
  if (!index_in_place(task)) index_sorted_list(task);
  task.advance(5 * std::int64_t{count_});
}

void StateIndex::make_table(Key highest, Place fill, const Task& task) {
  // Fewer buckets than arcs are quicker to fill, but a small table may as well spare the search.
  const std::int64_t most = std::max<std::int64_t>(count_ / 2, std::min(count_, 2048U) * 2 + 2);
  shift_ = 0;
  while (std::cmp_greater(highest >> shift_, most)) ++shift_;
  starts_ = task.buffer<Place>(kIndex, std::int64_t{highest >> shift_} + 2, fill);
}

bool StateIndex::index_in_place(const Task& task) {
  Place begin = 0;
  Place end = count_;
  while (begin < end && label_at(begin) < 0) ++begin;
  while (begin < end && label_at(end - 1) < 0) --end;
  Key above = begin < end ? key_at(end - 1) : 0;
  make_table(above, end, task);
  const int shift = shift_;  // a local, which the stores below cannot alias
  for (Place at = end; at-- > begin;) {
    const Key key = key_at(at);
    if (key > above) return false;
    starts_[key >> shift] = at;
    above = key;
  }
  // An empty bucket starts where the next one does.
  Place next = end;
  for (std::int64_t bucket = starts_.size(); bucket-- > 0;) {
    next = std::min(next, starts_[bucket]);
    starts_[bucket] = next;
  }
  return true;
}

void StateIndex::index_sorted_list(const Task& task) {
  Key highest = 0;
  for (Place at = 0; at < count_; ++at) highest = std::max(highest, key_at(at));
  make_table(highest, 0, task);
  // A counting sort, which fills each bucket from its end.
  for (Place at = 0; at < count_; ++at) ++starts_[key_at(at) >> shift_];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_ = task.buffer<Entry>(kIndex, count_);
  for (Place at = count_; at-- > 0;) entries_[--starts_[key_at(at) >> shift_]] = {key_at(at), at};
  if (std::ranges::is_sorted(entries_)) return;
  for (std::int64_t bucket = 0; bucket + 1 < starts_.size(); ++bucket) {
    stoppable_sort(
        std::span(entries_.data() + starts_[bucket], entries_.data() + starts_[bucket + 1]), task);
  }
}

ArcIndex::ArcIndex(Budget& budget, Side side)
    : budget_(budget), side_(side), places_(budget, kIndex) {}

ArcIndex::~ArcIndex() { budget_.give_back(std::ssize(states_) * std::int64_t{sizeof(StateIndex)}); }

const StateIndex& ArcIndex::of(const Graph& graph, State state, const Task& task) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t hash = hash_with(0, state);
  const auto matches = [&](std::int32_t place) { return states_[place].state() == state; };
  const std::int32_t found = places_.find(hash, matches);
  if (found != HashIndex::kAbsent) return states_[found];

  // In this order, running out of memory leaves the index fit for another try.
  StateIndex index(graph, state, side_, task);
  budget_.take(sizeof(StateIndex), kIndex);
  states_.push_back(std::move(index));
  places_.find_or_add(hash, static_cast<std::int32_t>(states_.size() - 1), matches);
  return states_.back();
}

}  // namespace pathsum::detail
