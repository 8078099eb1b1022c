// Tokens are sorted by what precedes them. Those that share a history are then a run, and the
// neighbours' common lengths say where it ends.
#include <algorithm>
#include <numeric>

#include "fsa/k2/algorithms.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kMatches = "the tokens' histories";

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
};

struct Stats {
  Buffer<float> means;
  Buffer<float> variances;
  Buffer<Index> counts;
  Buffer<Index> lengths;
};

/// Gap g lies before the token in place g. `shared` has how far back its two sides match.
/// For each gap, this gives the nearest gap in one direction where they match less, or the end.
Buffer<Index> ends_of_runs(const Buffer<Index>& shared, int direction, const Task& task) {
  const auto last = static_cast<Index>(shared.size() - 1);
  auto ends = task.buffer<Index>(kMatches, shared.size(), direction < 0 ? 0 : last);
  for (Index step = 1; step < last; ++step) {
    const Index gap = direction < 0 ? step : last - step;
    Index end = gap + direction;
    while (end != 0 && end != last && shared[end] >= shared[gap]) end = ends[end];
    ends[gap] = end;
  }
  return ends;
}

void add_group(Indexes tokens, Label boundary, const float* scores, const Index* counts,
               Stats& stats, const Task& task) {
  const auto size = static_cast<Index>(tokens.size());
  const auto token = [&](Index at) { return at < 0 ? boundary : tokens[at]; };
  const auto common = [&](Index a, Index b) {
    Index length = 0;
    while (length <= std::min(a, b) + 1 && token(a - length) == token(b - length)) ++length;
    task.advance(5 + length);
    return length;
  };
  auto order = task.buffer<Index>(kMatches, size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) {
    const Index length = common(a, b);
    return length > std::min(a, b) + 1 ? a < b : token(a - length) < token(b - length);
  });
  auto shared = task.buffer<Index>(kMatches, size + 1);
  auto before = task.buffer<Moments>(kMatches, size + 1);
  for (Index place = 0; place < size; ++place) {
    if (place > 0) shared[place] = common(order[place - 1], order[place]);
    const double count = counts[order[place]];
    const double score = count == 0 ? 0 : scores[order[place]];
    const Moments& last = before[place];
    before[place + 1] = {last.count + count, last.sum + score, last.squares + score * score};
  }

  // For each token, the narrowest gap on the way to a key, on the side where that is wider.
  auto best_gaps = task.buffer<Index>(kMatches, size);
  const auto is_key = [&](Index place) { return counts[order[place]] != 0; };
  for (const bool is_rising : {true, false}) {
    for (Index step = 1, gap = 0; step < size; ++step) {
      const Index place = is_rising ? step : size - 1 - step;
      const Index crossed = is_rising ? place : place + 1;
      const Index neighbour = is_rising ? place - 1 : place + 1;
      if (is_key(place) || is_key(neighbour) || shared[crossed] < shared[gap]) gap = crossed;
      if (shared[gap] > shared[best_gaps[place]]) best_gaps[place] = gap;
    }
  }

  const Buffer<Index> begins = ends_of_runs(shared, -1, task);
  const Buffer<Index> ends = ends_of_runs(shared, 1, task);
  const std::int64_t first = stats.means.size();
  stats.means.resize(first + size);
  stats.variances.resize(first + size);
  stats.counts.resize(first + size);
  stats.lengths.resize(first + size);
  for (Index place = 0; place < size; ++place) {
    const Index gap = best_gaps[place];
    const Moments& low = before[begins[gap]];
    const Moments& high = before[ends[gap]];
    const double count = high.count - low.count;
    if (count == 0) continue;
    const std::int64_t at = first + order[place];
    const double mean = (high.sum - low.sum) / count;
    stats.means[at] = static_cast<float>(mean);
    stats.variances[at] =
        static_cast<float>(std::max((high.squares - low.squares) / count - mean * mean, 0.0));
    stats.counts[at] = gap == 0 ? 0 : static_cast<Index>(count);
    stats.lengths[at] = shared[gap];
  }
}

}  // namespace

Columns matching_stats(Lists groups, Label boundary, const float* scores, const Index* counts,
                       const Task& task) {
  Stats stats{task.buffer<float>(kMatches), task.buffer<float>(kMatches),
              task.buffer<Index>(kMatches), task.buffer<Index>(kMatches)};
  for (std::int64_t group = 0; group < groups.size(); ++group) {
    const Indexes tokens = groups.of(group, task);
    const std::int64_t first = tokens.data() - groups.values;
    add_group(tokens, boundary, scores + first, counts + first, stats, task);
  }
  return {Column::of(std::move(stats.means)), Column::of(std::move(stats.variances)),
          Column::of(std::move(stats.counts)), Column::of(std::move(stats.lengths))};
}

}  // namespace pathsum::detail::k2
