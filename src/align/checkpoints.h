// Finding the best path without keeping the trellis, for the CPU and CUDA alike.
//
// Row t holds each state's best score after t frames. The first level keeps a few dozen rows,
// evenly spaced. Once the path is known back to some row, the stretch before that is computed
// again, with as many rows kept at the next level, but only for the nodes that can reach the known
// state in time. Each level is thus narrower than the last, and the last has every row. No
// decisions are stored: the way back is found by comparing a row's scores again.
#pragma once

#include <cstdint>

#include "align/problem.h"

namespace pathsum::detail::alignment {

/// Rows have room for a whole number of the widest vectors.
inline constexpr std::int64_t kRowPadding = 8;

/// The most nodes from which any one node can be reached in so many frames.
std::int64_t widest_reach(const ChainView& chain, std::int64_t frames);

struct Plan {
  static constexpr int kMostLevels = 31;
  /// Before the levels come the two scores of node 0 at the start.
  static constexpr std::int64_t kFirstLevel = kRowPadding;

  std::int32_t levels;
  std::int32_t rows;  ///< at each level
  std::int32_t widths[kMostLevels];
  std::int64_t doubles;  ///< in all

  /// The quickest that takes at most `most_bytes`, or else the smallest.
  static Plan of(const ChainView& chain, std::int64_t frames, std::int64_t most_bytes);
  std::int64_t bytes() const { return doubles * std::int64_t{sizeof(double)}; }
};

/// The scores of the nodes from `first` up to `last`. The others cannot be on the path.
struct TrellisRow {
  double* labels;
  double* blanks;
  Node first;
  Node last;

  PATHSUM_INLINE bool holds(Node node) const { return node >= first && node < last; }
  PATHSUM_INLINE double label(Node node) const {
    return holds(node) ? labels[node - first] : -kInfinity<double>;
  }
  PATHSUM_INLINE double blank(Node node) const {
    return holds(node) ? blanks[node - first] : -kInfinity<double>;
  }
};

/// The rows that a level keeps of one stretch: those from `begin` up to `end`, `stride` apart.
struct Level {
  double* memory;
  std::int64_t width;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t stride;
  Node goal;  ///< where the path is at row `end`

  PATHSUM_INLINE TrellisRow row(const ChainView& chain, std::int64_t index) const {
    return row_in(memory + 2 * width * index, width, chain, begin + index * stride);
  }
  /// The row at any time, in memory for two arrays of `room`. At the last level, every row has the
  /// same nodes.
  PATHSUM_INLINE TrellisRow row_in(double* labels, std::int64_t room, const ChainView& chain,
                                   std::int64_t time) const {
    const Node first = chain.first_to_reach(goal, end - (stride == 1 ? begin : time));
    const Node last = stride == 1 ? goal + 1 : min_of(goal + 1, chain.first_unreached(time));
    return {labels, labels + room, first, max_of(first, last)};
  }
  PATHSUM_INLINE std::int64_t count() const { return ceil_div(end - begin, stride); }
};

struct Place {
  Node node;
  bool is_in_blank;
  double score;
};

/// The best place in the row from which to be at `node`, or its blank, a frame later. Ties go by
/// the rule in pathsum/align.h.
PATHSUM_INLINE Place best_before(const ChainView& chain, const TrellisRow& row, Node node,
                                 bool is_in_blank, bool is_end = false) {
  Place best{node, true, row.blank(node)};
  if (!is_in_blank && row.label(node) >= best.score) best = {node, false, row.label(node)};
  chain.for_each_way(node, [&](Way way) {
    const double score = row.label(way.from) + way.score;
    const bool is_better =
        score > best.score || (is_end && best.is_in_blank && score == best.score);
    if (is_better && (is_in_blank || !chain.needs_blank(way.from, node)))
      best = {way.from, false, score};
  });
  return best;
}

/// Fills `steps`, and gives the path's score. A `Machine` has
///
///   fill(level, row)   computes a level's rows, given the one at its `begin`
///   is_leader()        for one of the threads that run this together
///   wait()             until they all have got here
template <class Machine>
PATHSUM_INLINE double best_path(Machine& machine, const ChainView& chain, const Frames& frames,
                                std::int64_t frame_count, const Plan& plan, double* memory,
                                Step* steps) {
  if (machine.is_leader()) {
    memory[0] = 0;
    memory[1] = -kInfinity<double>;
  }
  std::int64_t first_stride = 1;
  for (int level = 1; level < plan.levels; ++level) first_stride *= plan.rows;

  // The path ends with a move into the last node's blank, as if there were one more frame.
  const std::int64_t last_end = frame_count + 1;
  Place place{chain.size - 1, true, 0};
  double score = 0;
  for (std::int64_t end = last_end; end > 0;) {
    machine.wait();
    TrellisRow row{memory, memory + 1, 0, 1};
    Level level{memory + Plan::kFirstLevel, 0, 0, 0, first_stride * plan.rows, 0};
    for (int depth = 0; depth < plan.levels; ++depth) {
      const std::int64_t span = level.stride;
      const std::int64_t begin = (end - 1) / span * span;
      const std::int64_t level_end = min_of(begin + span, last_end);
      if (depth > 0) row = level.row(chain, (begin - level.begin) / span);
      level = {level.memory + 2 * level.width * plan.rows,
               plan.widths[depth],
               begin,
               level_end,
               span / plan.rows,
               level_end == last_end ? chain.size - 1 : steps[level_end - 1].node};
      if (level_end == end) machine.fill(level, row);
    }

    row = level.row(chain, level.count() - 1);
    for (; end > level.begin; --end) {
      place = best_before(chain, row, place.node, place.is_in_blank, end == last_end);
      if (end == last_end) score = place.score;
      if (end == 1 || !is_finite(score)) return score;
      score -= frames.summaries[end - 2].normaliser;
      if (machine.is_leader()) {
        steps[end - 2] =
            frames.step(end - 2, place.node, place.is_in_blank, chain.labels[place.node]);
      }
      if (end - 1 > level.begin) {
        row.labels -= 2 * level.width;
        row.blanks -= 2 * level.width;
      }
    }
  }
  return score;
}

}  // namespace pathsum::detail::alignment
