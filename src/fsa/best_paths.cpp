#include "fsa/best_paths.h"

#include <algorithm>
#include <tuple>

#include "fsa/sorting.h"

namespace pathsum::detail {
namespace {

constexpr const char* kPaths = "the best paths";

bool has_endless_paths(const PathSums& sums) {
  const Components& components = sums.components();
  return std::ranges::any_of(components.states, [&](State state) {
    return sums.is_useful(state) && components.is_cyclic[components.of_state[state]] != 0;
  });
}

}  // namespace

BestPaths::BestPaths(const Graph& graph, const PathSums& sums, const Buffer<double>& distances,
                     ArcScores arc_scores, const Task& task)
    : graph_(graph),
      sums_(sums),
      task_(task),
      pushed_(sums.pushed(distances, arc_scores)),
      lengths_(task.budget(), kPaths, graph.num_states, 0),
      ranked_(task.budget(), kPaths),
      ranked_starts_(task.budget(), kPaths),
      proposed_(task.budget(), kPaths),
      found_(task.budget(), kPaths),
      arcs_(task.budget(), kPaths),
      starts_(task.budget(), kPaths, 1, 0) {
  if (graph.is_empty() || !sums.is_useful(0)) return;
  const std::int64_t first = best_arc(0);
  proposed_.push_back({0, length_from(first), kNone, 0, first, 0});
}

BestPaths BestPaths::best(std::int64_t count, const Graph& graph, const PathSums& sums,
                          const Task& task) {
  const ArcScores scores(graph);
  BestPaths paths(graph, sums, sums.backward(Semiring::tropical, scores).or_fail(task), scores,
                  task);
  const std::int64_t limit = task.call().context().memory_limit;
  if (count > limit / std::int64_t{sizeof(Path)} && has_endless_paths(sums)) {
    task.fail<LimitError>("the ", count, " best paths cannot fit in memory_limit, which is ", limit,
                          " bytes; ask for fewer");
  }
  while (paths.size() < count && paths.find_next()) {
  }
  return paths;
}

bool BestPaths::find_next() {
  // The last path proposes only now, so that a caller who wants no more does not pay for it.
  if (paths_that_proposed_ < size()) {
    const std::int64_t last = paths_that_proposed_++;
    const Path path = found_[last];
    if (last > 0) propose(path.parent, path.position, path.rank + 1);
    for (std::int64_t at = last > 0 ? path.position + 1 : 0; at < path.length; ++at) {
      propose(last, at, 1);
    }
  }
  if (proposed_.empty()) return false;
  std::ranges::pop_heap(proposed_, [&](auto& a, auto& b) { return is_better_path(b, a); });
  write_out(proposed_.back());
  proposed_.pop_back();
  return true;
}

std::int64_t BestPaths::length_from(std::int64_t arc) {
  const State next = graph_.arcs[arc].destination;
  if (lengths_[next] == 0 && next != graph_.final_state()) measure_lengths_from(next);
  return static_cast<std::int64_t>(1 - lengths_[next]);
}

void BestPaths::measure_lengths_from(State first) {
  auto walked = task_.buffer<State>(kPaths);
  State state = first;
  while (lengths_[state] == 0 && state != graph_.final_state()) {
    const std::span scores(pushed_.data() + graph_.begin(state),
                           pushed_.data() + graph_.end(state));
    if (std::ranges::count(scores, 0.0) != 1) {
      // Arcs that tie may lead round a cycle, so this takes a distance over the whole graph.
      auto steps = task_.buffer<double>(kPaths, graph_.num_arcs);
      std::ranges::transform(pushed_, steps.begin(),
                             [](double s) { return s == 0 ? -1 : kNoPath; });
      lengths_ = sums_.backward(Semiring::tropical, ArcScores(steps)).scores;
      return;
    }
    walked.push_back(state);
    state = graph_.arcs_of(state)[std::ranges::find(scores, 0.0) - scores.begin()].destination;
    task_.advance(20 + std::ssize(scores));
  }
  for (double length = lengths_[state]; !walked.empty(); walked.pop_back()) {
    lengths_[walked.back()] = --length;
  }
}

bool BestPaths::is_better_arc(std::int64_t a, std::int64_t b) {
  if (pushed_[a] != pushed_[b]) return pushed_[a] > pushed_[b];
  if (pushed_[a] == kNoPath) return a < b;
  return std::tuple(length_from(a), a) < std::tuple(length_from(b), b);
}

bool BestPaths::is_better_path(const Path& a, const Path& b) const {
  if (a.score != b.score) return a.score > b.score;
  return a.length != b.length ? a.length < b.length : parts_earlier(&a, &b);
}

bool BestPaths::parts_earlier(const Path* a, const Path* b) const {
  // Back to where both turn off one path. A parent is always found before its children.
  while (a->parent != b->parent) {
    const Path*& later = a->parent > b->parent ? a : b;
    later = &found_[later->parent];
    task_.advance(4);
  }
  const std::int64_t position = std::min(a->position, b->position);
  const auto arc_there = [&](const Path* path) {
    return path->position == position ? path->arc : (*this)[path->parent][position];
  };
  return arc_there(a) < arc_there(b);
}

std::int64_t BestPaths::best_arc(State state) {
  if (!ranked_starts_.empty() && ranked_starts_[state] != kNone) {
    return ranked_[ranked_starts_[state]];
  }
  std::int64_t best = graph_.begin(state);
  for (std::int64_t arc = best + 1; arc < graph_.end(state); ++arc) {
    if (pushed_[arc] == 0 && is_better_arc(arc, best)) best = arc;
  }
  return best;
}

std::int64_t BestPaths::ranked_arc(State state, std::int64_t rank) {
  if (rank >= std::ssize(graph_.arcs_of(state))) return kNone;
  ranked_starts_.resize(graph_.num_states, kNone);
  std::int64_t& start = ranked_starts_[state];
  if (start == kNone) {
    start = ranked_.size();
    for (auto arc = graph_.begin(state); arc < graph_.end(state); ++arc) ranked_.push_back(arc);
    stoppable_sort(std::span(ranked_.begin() + start, ranked_.end()), task_,
                   [&](std::int64_t a, std::int64_t b) { return is_better_arc(a, b); });
    task_.advance(50 * (ranked_.size() - start));
  }
  const std::int64_t arc = ranked_[start + rank];
  return pushed_[arc] == kNoPath ? kNone : arc;
}

void BestPaths::propose(std::int64_t parent, std::int64_t position, std::int64_t rank) {
  const std::int64_t arc = ranked_arc(graph_.arcs[(*this)[parent][position]].source, rank);
  if (arc == kNone) return;
  const double score = found_[parent].score + pushed_[arc];
  proposed_.push_back({score, position + length_from(arc), parent, position, arc, rank});
  std::ranges::push_heap(proposed_, [&](auto& a, auto& b) { return is_better_path(b, a); });
  task_.advance(30);
}

void BestPaths::write_out(const Path& path) {
  for (std::int64_t at = 0; at < path.position; ++at) arcs_.push_back((*this)[path.parent][at]);
  arcs_.push_back(path.arc);
  while (graph_.arcs[arcs_.back()].label != kFinal) {
    arcs_.push_back(best_arc(graph_.arcs[arcs_.back()].destination));
  }
  starts_.push_back(arcs_.size());
  found_.push_back(path);
  task_.advance(100 + 10 * path.length);
}

}  // namespace pathsum::detail
