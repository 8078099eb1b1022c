#include "loss/graph/arguments.h"

#include "fsa/cycles.h"
#include "loss/graph/cpu/team.h"
#include "loss/graph/terms.h"

namespace pathsum::detail::graph {

void check_floating(const Call& call, const char* name, const Vector& vector, std::int64_t count,
                    const char* what) {
  call.check_view(name, vector);
  if (!is_floating(vector.dtype)) {
    call.fail<TypeError>(name, " is ", name_of(vector.dtype), ", but must be floating-point");
  }
  if (vector.size() != count) {
    call.fail(name, " has ", vector.size(), " values, but there are ", count, " ", what);
  }
}

void check_convergence(const Call& call, const Problem& problem, const Work& work) {
  if (problem.parameters.device.is_cuda()) return;
  Budget budget(call);
  for (std::int64_t member = 0; member < std::ssize(work.plans); ++member) {
    if (!work.plans[member].has_epsilon_cycles()) continue;
    const PlanView& plan = work.plans[member].view();
    parallel_for(call, 1, 1, plan.term_count, [&](std::int64_t, Worker& worker) {
      const Task task(budget, worker, work.is_shared() ? std::nullopt : std::optional(member));
      auto values = task.buffer<double>("the graph's scores", plan.term_count);
      evaluate(OneThread(), plan, problem.parameters, problem.semiring, values.data());
      const double* first = std::ranges::find(values, kInfinity<double>);
      if (first == values.end()) return;
      fail_to_converge(task, problem.semiring, plan.formulas[first - values.data()].b,
                       "epsilon cycles");
    });
  }
}

Problem checked_problem(const Call& call, const Scores& scores, const MutableVector& totals,
                        const std::optional<MutableScores>& gradient,
                        const std::optional<Vector>& weights, const ParameterArrays& parameters,
                        Fetcher& fetch) {
  const std::int64_t batch = scores.shape[0];
  call.check_output("the result array", totals, {batch}, real_dtype(scores.dtype), scores.device);
  Problem problem{
      .scores = scores, .totals = totals, .gradient = checked_gradient(call, gradient, scores)};
  if (weights) {
    check_floating(call, "weights", *weights, batch, "utterances");
    if (weights->device != scores.device) {
      call.fail("weights is on ", name_of(weights->device), ", but the scores are on ",
                name_of(scores.device));
    }
    problem.weights = *weights;
  }
  if (parameters.scores) {
    check_floating(call, parameters.name, *parameters.scores, parameters.count, parameters.what);
    if (parameters.count > 0) problem.parameters = fetch(*parameters.scores);
  }
  if (const auto& given = parameters.gradient) {
    call.check_output(message("the gradient of ", parameters.name).c_str(), *given,
                      {parameters.count}, real_dtype(given->dtype), scores.device);
    if (parameters.count > 0) problem.parameter_gradient = *given;
  }
  return problem;
}

void sum(const Call& call, const Problem& problem, const Work& work) {
  problem.scores.device.is_cuda() ? sum_cuda(call, problem, work) : sum_cpu(call, problem, work);
}

}  // namespace pathsum::detail::graph
