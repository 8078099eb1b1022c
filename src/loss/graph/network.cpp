#include "loss/graph/network.h"

#include "loss/graph/plan_view.h"

namespace pathsum::detail::graph {
namespace {

constexpr const char* kFormulas = "the graph's scores";

}  // namespace

Formulas::Formulas(Parameters parameters, const Task& task)
    : parameters_(parameters),
      task_(task),
      formulas_(task.budget(), kFormulas),
      known_parameters_(task.budget(), kFormulas) {
  add(Formula::of_constant(-kInfinity<double>));
  add(Formula::of_constant(0));
}

Term Formulas::add(const Formula& formula) {
  check_size(formulas_.size(), task_);
  formulas_.push_back(formula);
  return static_cast<Term>(formulas_.size() - 1);
}

Term Formulas::new_parameter(std::int64_t index, float score) {
  if (!has_parameters()) return score == 0 ? kFree : add(Formula::of_constant(score));
  check_size(index, task_);
  return add(
      {Operation::parameter, static_cast<std::int32_t>(index), bit_cast<std::int32_t>(score)});
}

Term Formulas::parameter(std::int64_t index, float score) {
  if (score == kImpossible) return kNever;
  if (!has_parameters()) return new_parameter(index, score);
  const auto fresh = static_cast<Term>(formulas_.size());
  const Term term = known_parameters_.find_or_add(
      hash_with(0, index), fresh, [&](Term known) { return formulas_[known].a == index; });
  return term == fresh ? new_parameter(index, score) : term;
}

Term Formulas::times(Term a, Term b) {
  if (a == kNever || b == kNever) return kNever;
  if (a == kFree || b == kFree) return a == kFree ? b : a;
  const Formula first = formulas_[a];
  const Formula second = formulas_[b];
  if (first.operation == Operation::constant && second.operation == Operation::constant) {
    return add(Formula::of_constant(first.constant() + second.constant()));
  }
  return add({Operation::times, a, b});
}

Term Formulas::plus(Term a, Term b) {
  if (a == kNever || b == kNever) return a == kNever ? b : a;
  return add({Operation::plus, a, b});
}

Term Formulas::star(Term a, State state) {
  return a == kNever ? kFree : add({Operation::star, a, state});
}

Network network_of(const Graph& graph, std::int64_t first_parameter, Parameters parameters,
                   bool keeps_absent, const Task& task) {
  Network network(parameters, task, graph.epsilon);
  if (graph.is_empty()) return network;
  network.draft.reserve(graph.num_arcs);
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    const Arc& arc = graph.arcs[index];
    if (arc.score == kImpossible && !keeps_absent) continue;
    network.add(arc.source, arc.destination, arc.label,
                network.formulas.new_parameter(first_parameter + index, arc.score));
    task.advance(8);
  }
  network.draft.finish(graph.final_state(), task);
  return network;
}

}  // namespace pathsum::detail::graph
