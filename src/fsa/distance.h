// The sum over the paths from the start to each state, or from each state to the end, in double,
// in either semiring, on any graph.
//
// Components are taken in topological order, so acyclic parts take one pass; cycles.h does the
// rest. A state that lies on no complete path gets kNoPath, so its cycles do not matter.
#pragma once

#include <cstdint>

#include "fsa/cycles.h"

namespace pathsum::detail {

struct Distances {
  Semiring semiring;
  /// For each state. They mean nothing if the sum diverges.
  Buffer<double> scores;
  /// A state at which the sum diverges, if it does.
  State divergent = kNoState;

  bool diverges() const { return divergent != kNoState; }
  /// The scores, or an ArgumentError that names the state.
  Buffer<double> or_fail(const Task& task) &&;
};

/// Over a state's arcs, each arc's score plus its destination's distance.
double sum_of_arcs(const Graph& graph, State state, Semiring semiring, ArcScores arc_scores,
                   const Buffer<double>& distances);

/// What several sums over one graph share. The graph and the task must outlive it.
class PathSums {
 public:
  PathSums(const Graph& graph, const Task& task);

  const Components& components() const { return components_; }
  bool is_useful(State state) const { return is_useful_[state] != 0; }

  Distances forward(Semiring semiring, ArcScores arc_scores) const;
  Distances backward(Semiring semiring, ArcScores arc_scores) const;

  /// Each arc's score, plus its destination's backward distance, minus its source's. A state's
  /// arcs then sum to 0; in the tropical semiring, the best is exactly 0. An arc that lies on no
  /// complete path gets kNoPath.
  Buffer<double> pushed(const Buffer<double>& backward_distances, ArcScores arc_scores) const;

 private:
  const Graph& graph_;
  const Task& task_;
  Buffer<std::uint8_t> is_useful_;
  Components components_;
};

}  // namespace pathsum::detail
