// `graph_score`: it validates, prepares the graphs or finds them prepared, and sums.
#include <algorithm>
#include <vector>

#include "core/isa.h"
#include "core/text.h"
#include "fsa/operation.h"
#include "loss/graph/arguments.h"
#include "pathsum/graph_score.h"

namespace pathsum::detail::graph {
namespace {

/// What an `Fsa` keeps between calls.
struct Prepared {
  struct Highest {
    Label label = -1;
    std::int64_t arc = 0;
  };

  std::vector<Plan> plans;
  std::vector<Highest> highest_labels;
};

Prepared prepare(const Call& call, const Fsa& graphs, Parameters parameters) {
  Prepared prepared{std::vector<Plan>(graphs.size()),
                    std::vector<Prepared::Highest>(graphs.size())};
  for_each_graph(call, graphs, [&](std::int64_t member, const Graph& graph, const Task& task) {
    Prepared::Highest& highest = prepared.highest_labels[member];
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
      const Label label = graph.arcs[arc].label;
      if (label > highest.label && label != graph.epsilon) highest = {label, arc};
    }
    const bool keeps_absent = parameters == Parameters::variable;
    prepared.plans[member] =
        Plan(network_of(graph, graph.first_arc, parameters, keeps_absent, task), Shape::any, task);
  });
  return prepared;
}

void check_labels(const Call& call, const Fsa& graphs, const Prepared& prepared,
                  std::int64_t classes) {
  for (std::size_t member = 0; member < prepared.highest_labels.size(); ++member) {
    const auto [label, arc] = prepared.highest_labels[member];
    if (label < classes) continue;
    const auto symbol = graphs.input_symbols().symbol(label);
    call.fail("arc ", arc, graphs.is_batch() ? message(" of graph ", member) : " of the graph",
              " has label ", label, symbol ? message(" (", in_quotes(*symbol), ")") : "",
              ", but the scores have ", classes,
              " classes; labels are columns, so read a Kaldi graph with labels=\"shifted\"");
  }
}

}  // namespace
}  // namespace pathsum::detail::graph

void pathsum::graph_score(const Scores& scores, const Fsa& graphs,
                          const std::optional<Vector>& lengths, const GraphScoreOutputs& outputs,
                          const GraphScoreOptions& options, const Context& context) {
  using namespace detail;
  using namespace detail::graph;
  const Call call("graph_score", context);
  check_scores(call, scores);
  if (graphs.size() != 1 && graphs.size() != scores.shape[0]) {
    call.fail("there are ", graphs.size(), " graphs, but the scores hold ", scores.shape[0],
              " utterances; give one graph for them all, or one for each");
  }
  Fetcher fetch(call, scores.device, options.check);
  const Counts frames = read_frame_counts(call, scores, lengths, fetch);
  Problem problem = checked_problem(
      call, scores, outputs.totals, outputs.gradient, options.weights,
      {"arc_scores", "arcs", graphs.num_arcs(), options.arc_scores, outputs.arc_gradient}, fetch);
  problem.semiring = options.semiring;
  check_parameters(call, "arc_scores", problem.parameters, [](std::int64_t) { return true; });

  const Parameters parameters =
      options.arc_scores || outputs.arc_gradient ? Parameters::variable : Parameters::fixed;
  const auto prepared = FsaAccess::cache_of(graphs).get<Prepared>(
      static_cast<int>(parameters),
      [&] { return std::make_shared<const Prepared>(prepare(call, graphs, parameters)); });
  check_labels(call, graphs, *prepared, scores.shape[2]);
  const Work work{prepared->plans, frames, !graphs.is_batch()};
  check_convergence(call, problem, work);

  if (reference_is_active() && !scores.device.is_cuda()) {
    sum_reference(call, problem, graphs.to(Device::cpu(), context), frames.on_host.value());
  } else {
    sum(call, problem, work);
  }
}
