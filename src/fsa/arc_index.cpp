#include "fsa/arc_index.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace pathsum::detail {
namespace {

constexpr const char* kIndex = "the index of arcs by label";
constexpr std::int64_t kMostArcs = std::numeric_limits<std::uint32_t>::max();

}  // namespace

StateIndex::StateIndex(const Graph& graph, State state, Side side, const Task& task)
    : state_(state), first_arc_(graph.begin(state)) {
  const std::int64_t count = graph.end(state) - first_arc_;
  if (count > kMostArcs) {
    task.fail<LimitError>("state ", state, " has ", count, " arcs, but the limit is ", kMostArcs);
  }
  // Backwards, because the counting sort fills each bucket from its end.
  const auto for_each_entry = [&](auto action) {
    for (auto place = static_cast<std::uint32_t>(count); place-- > 0;) {
      const std::int64_t arc = first_arc_ + place;
      if (graph.arcs[arc].score == kImpossible) continue;
      action(Entry{key_of(label_on(side, graph, arc)), place});
    }
    task.advance(2 * count);
  };
  std::int64_t highest = 0;
  for_each_entry([&](Entry entry) { highest = std::max<std::int64_t>(highest, entry.key); });
  while ((highest >> shift_) > 2 * count + 1) ++shift_;

  starts_ = task.buffer<std::uint32_t>(kIndex, (highest >> shift_) + 2);
  for_each_entry([&](Entry entry) { ++starts_[entry.key >> shift_]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_ = task.buffer<Entry>(kIndex, starts_.back());
  for_each_entry([&](Entry entry) { entries_[--starts_[entry.key >> shift_]] = entry; });
  if (std::ranges::is_sorted(entries_)) return;
  for (std::int64_t bucket = 0; bucket + 1 < starts_.size(); ++bucket) {
    std::sort(entries_.data() + starts_[bucket], entries_.data() + starts_[bucket + 1]);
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
