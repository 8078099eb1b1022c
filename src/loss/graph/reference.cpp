// The plain version, in float64: write out the whole trellis as an automaton, and take its total.
// It needs memory for every arc at every frame, and is only for checking the others.
#include <vector>

#include "fsa/graph.h"
#include "loss/graph/backends.h"
#include "pathsum/paths.h"

namespace pathsum::detail::graph {
namespace {

struct Lattice {
  /// What an arc stands for. The frame is negative if it reads none.
  struct Origin {
    std::int64_t arc;
    std::int64_t frame;
  };

  std::vector<Arc> arcs;
  std::vector<double> scores;
  std::vector<Origin> origins;
  bool is_undefined = false;
};

std::int64_t offset_in(const Dims<3>& strides, std::int64_t utterance, std::int64_t frame,
                       std::int64_t column) {
  return utterance * strides[0] + frame * strides[1] + column * strides[2];
}

Lattice lattice_of(const Problem& problem, const Graph& graph, std::int64_t utterance,
                   std::int32_t frames) {
  const Scores& scores = problem.scores;
  const auto state_at = [&](std::int32_t frame, State state) {
    return frame * graph.num_states + state;
  };
  Lattice lattice;
  for (std::int32_t frame = 0; frame <= frames; ++frame) {
    for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
      const Arc& arc = graph.arcs[index];
      const bool emits = arc.label != graph.epsilon && arc.label != kFinal;
      if (frame == frames ? emits : arc.label == kFinal) continue;
      double score = problem.parameters.data == nullptr
                         ? arc.score
                         : load_real(problem.parameters, graph.first_arc + index);
      if (emits) {
        score += load_real(scores.data, scores.dtype,
                           offset_in(scores.strides, utterance, frame, arc.label));
      }
      lattice.is_undefined |= !(score < kInfinity<double>);
      lattice.arcs.push_back({state_at(frame, arc.source),
                              state_at(frame + (emits ? 1 : 0), arc.destination),
                              arc.label == kFinal ? kFinal : 0, 0});
      lattice.scores.push_back(score);
      lattice.origins.push_back({index, emits ? frame : -1});
    }
  }
  return lattice;
}

}  // namespace

void sum_reference(const Call& call, const Problem& problem, const Fsa& graphs,
                   std::span<const std::int32_t> frames) {
  const std::int64_t classes = problem.scores.shape[2];
  std::vector<double> arc_counts(graphs.num_arcs());
  for (std::int64_t utterance = 0; utterance < problem.batch(); ++utterance) {
    const Graph graph = Graph::of(graphs.view(), graphs.size() == 1 ? 0 : utterance);
    if ((frames[utterance] + std::int64_t{1}) * graph.num_states > kMostStates) {
      call.fail<LimitError>("utterance ", utterance, " is too long for the reference");
    }
    const Lattice lattice = lattice_of(problem, graph, utterance, frames[utterance]);
    std::vector<double> counts(lattice.arcs.size());
    double total = kNaN<double>;
    if (!lattice.is_undefined) {
      total = total_score(Fsa::from_arcs(lattice.arcs, {}, call.context()),
                          {problem.semiring, lattice.scores, counts}, call.context())[0];
    }
    store_real(problem.totals, utterance, total);

    const double weight = problem.weight(utterance);
    const double filler = lattice.is_undefined && weight != 0 ? kNaN<double> : 0;
    std::vector<double> occupancy(frames[utterance] * classes, filler);
    occupancy.resize(problem.scores.shape[1] * classes);
    for (std::size_t at = 0; at < counts.size(); ++at) {
      const auto [arc, frame] = lattice.origins[at];
      arc_counts[graph.first_arc + arc] += weight * counts[at] + filler;
      if (frame >= 0) occupancy[frame * classes + graph.arcs[arc].label] += weight * counts[at];
    }
    const MutableScores& gradient = problem.gradient;
    for (std::int64_t at = 0; problem.needs_gradient() && at < std::ssize(occupancy); ++at) {
      store_real(gradient.data, gradient.dtype,
                 offset_in(gradient.strides, utterance, at / classes, at % classes), occupancy[at]);
    }
  }
  for (std::int64_t arc = 0; arc < problem.parameter_gradient.size(); ++arc) {
    store_real(problem.parameter_gradient, arc, arc_counts[arc]);
  }
}

}  // namespace pathsum::detail::graph
