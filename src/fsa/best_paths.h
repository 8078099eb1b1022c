// A graph's complete paths, one at a time, best first, on cyclic graphs too.
//
// With scores pushed, each state has a best arc that costs nothing, so a path is known by where it
// turns off the best arcs. Each path that is found proposes, at each state after its last turn, the
// best other arc, and at that turn the next best. So after the distances, each arc of the answer
// costs one step in a heap.
//
// Of paths that tie, the one with fewer arcs comes first, which is what keeps cycles that cost
// nothing from going on for ever, and then the one that takes the earlier arc where they part.
#pragma once

#include <cstdint>
#include <span>

#include "fsa/distance.h"

namespace pathsum::detail {

class BestPaths {
 public:
  /// `distances` are tropical and backward. The graph, the sums and the task must outlive this.
  BestPaths(const Graph& graph, const PathSums& sums, const Buffer<double>& distances,
            ArcScores arc_scores, const Task& task);
  /// Finds up to `count`, by the graph's own scores. Throws if a cycle gains.
  static BestPaths best(std::int64_t count, const Graph& graph, const PathSums& sums,
                        const Task& task);

  /// Finds one more path. Returns false if there is none.
  bool find_next();

  std::int64_t size() const { return found_.size(); }
  std::span<const std::int64_t> operator[](std::int64_t path) const {
    return {arcs_.data() + starts_[path], arcs_.data() + starts_[path + 1]};
  }

 private:
  static constexpr std::int64_t kNone = -1;

  /// It follows the found path `parent` for `position` arcs, takes `arc`, and then the best arcs.
  struct Path {
    double score;  ///< relative to the best path's
    std::int64_t length;
    std::int64_t parent;
    std::int64_t position;
    std::int64_t arc;
    std::int64_t rank;  ///< of `arc`, among its state's
  };

  /// The fewest arcs on a best path to the end that starts with this one.
  std::int64_t length_from(std::int64_t arc);
  void measure_lengths_from(State first);
  bool is_better_arc(std::int64_t a, std::int64_t b);
  bool is_better_path(const Path& a, const Path& b) const;
  bool parts_earlier(const Path* a, const Path* b) const;
  std::int64_t best_arc(State state);
  /// kNone if the state has no useful arc of that rank.
  std::int64_t ranked_arc(State state, std::int64_t rank);
  void propose(std::int64_t parent, std::int64_t position, std::int64_t rank);
  void write_out(const Path& path);

  const Graph& graph_;
  const PathSums& sums_;
  const Task& task_;
  Buffer<double> pushed_;
  /// For each state, minus the fewest arcs on a best path to the end, or 0 until that is needed.
  Buffer<double> lengths_;
  Buffer<std::int64_t> ranked_;         ///< the arcs of the states that have been asked, best first
  Buffer<std::int64_t> ranked_starts_;  ///< for each state, where those are, or kNone
  Buffer<Path> proposed_;               ///< a heap
  Buffer<Path> found_;
  Buffer<std::int64_t> arcs_;
  Buffer<std::int64_t> starts_;
  std::int64_t paths_that_proposed_ = 0;
};

}  // namespace pathsum::detail
