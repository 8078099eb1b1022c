// Intersecting graphs with frame scores into lattices, as pathsum.k2 needs.
//
// A search goes through the frames, and keeps a token for each state that an arc reaches within the
// search beam. It stores no arcs. A pass back then finds the arcs between tokens again, and keeps
// those whose slack, the gap from the best path to the best one through them, is under the output
// beam. Every label reads a frame: there are no epsilons.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/call.h"
#include "pathsum/fsa.h"

namespace pathsum::detail::dense {

enum class Ending : std::uint8_t {
  final,    ///< by the graph's final arcs
  partial,  ///< the same if any is reached, and otherwise every state ends, for nothing
  open,     ///< every state ends, with the score that makes its best path as good as the best
};

struct Pruning {
  float search_beam = kInfinity<float>;
  float output_beam = kInfinity<float>;
  std::int64_t min_active = 0;
  std::int64_t max_active = std::numeric_limits<std::int64_t>::max();
  Ending ending = Ending::final;

  /// The beam for a step from so many tokens, given that of the step before. It steers the count
  /// between its bounds at the rates that k2 does, so that a tuned program keeps its results.
  PATHSUM_INLINE float next_beam(float beam, std::int64_t active, std::int64_t frames_left) const {
    // Near the end it is generous, since the best tokens may be unable to finish.
    const bool is_closing = ending != Ending::open && frames_left < 5;
    if (is_closing && frames_left == 0) return kInfinity<float>;
    if (active > max_active) return is_closing ? beam : 0.8F * min_of(beam, search_beam);
    if (active < min_active || (is_closing && 2 * active < max_active))
      return 1.25F * max_of(beam, search_beam);
    return fmaf(0.8F, beam, 0.2F * search_beam);  // fused, so that a GPU rounds it alike
  }
};

/// The least score that makes a token. It is never that of an impossible arc.
PATHSUM_INLINE float cutoff_for(float best, float beam) {
  return max_of(best - beam, std::numeric_limits<float>::lowest());
}

/// A path's score is kept relative to the best of the frame before, so float32 serves any length.
/// The best arc into a token has exactly its score, so rounding never disconnects a lattice.
PATHSUM_INLINE float score_after(float before, const Arc& arc, const float* row) {
  return before + (arc.score + row[arc.label + 1]);
}

PATHSUM_INLINE bool has_column(const Arc& arc, std::int64_t columns) {
  const std::int64_t column = static_cast<std::uint32_t>(arc.label) + 1U;
  return column < columns;
}

struct Start {
  State state = 0;
  float score = 0;  ///< the best is 0
};

struct Segment {
  std::int64_t graph = 0;
  /// It has a row for each frame, and then one for the final arcs.
  std::int64_t first_row = 0;
  std::int64_t frames = 0;
  /// To resume a search: the states that ended its open lattice, in order, and its last beam.
  std::vector<Start> starts = {{}};
  float beam = kInfinity<float>;
};

struct Problem {
  const Fsa& graphs;
  /// Row-major float32, on the graphs' device. Label n reads column n + 1, so final arcs read 0.
  Matrix scores;
  std::span<const Segment> segments;
  Pruning pruning;
};

/// Returns a connected lattice for each segment, the same on any device. Its states are in order of
/// frame and then of the graph's state, and its arcs in the graph's order.
///
/// The first map gives each arc's arc in the graphs or, where a state ends without one, the state's
/// complement. The second gives its row of the scores. `beams` gets each search's last beam.
Fsa intersect(const Problem& problem, ArcMaps& maps, std::vector<float>& beams,
              const Context& context);

/// The same, on checked arguments. The GPU gives nothing if the host has an error to word.
Fsa intersect_cpu(const Call& call, const Problem& problem, ArcMaps& maps, std::span<float> beams);
std::optional<Fsa> intersect_cuda(const Call& call, const Problem& problem, ArcMaps& maps,
                                  std::span<float> beams);

inline constexpr const char* kTokens = "the search's states";

}  // namespace pathsum::detail::dense
