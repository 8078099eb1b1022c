// A graph whose arcs are scored by formulas: what the losses build, and a plan is made from.
#pragma once

#include <cstdint>
#include <span>

#include "core/hash_index.h"
#include "fsa/draft.h"
#include "loss/graph/formula.h"

namespace pathsum::detail::graph {

/// Whether calls may replace the parameters, and ask for their derivative.
enum class Parameters : std::uint8_t { fixed, variable };

/// A formula comes after those that it uses. Fixed parameters become constants.
class Formulas {
 public:
  Formulas(Parameters parameters, const Task& task);

  bool has_parameters() const { return parameters_ == Parameters::variable; }
  std::span<const Formula> all() const { return formulas_; }

  Term parameter(std::int64_t index, float score);
  /// Faster, for a parameter that is asked for only once.
  Term new_parameter(std::int64_t index, float score);
  Term times(Term a, Term b);
  Term plus(Term a, Term b);
  Term star(Term a, State state);

 private:
  Term add(const Formula& formula);

  Parameters parameters_;
  const Task& task_;
  Buffer<Formula> formulas_;
  HashIndex known_parameters_;
};

/// The draft is a transducer whose scores are 0. Each arc's output is its term, or negative for
/// `kFree`.
struct Network {
  Draft draft;
  Formulas formulas;

  Network(Parameters parameters, const Task& task, Label epsilon = kEpsilon)
      : draft(task, true, epsilon), formulas(parameters, task) {}

  /// An arc that is never taken is left out.
  void add(State source, State destination, Label label, Term term) {
    if (term != kNever) draft.add({source, destination, label, 0}, term);
  }
  Term term(std::int64_t arc) const { return std::max(draft.outputs[arc], kFree); }
};

/// Arc i is parameter `first_parameter` + i. Arcs of score -inf are left out unless `keeps_absent`.
Network network_of(const Graph& graph, std::int64_t first_parameter, Parameters parameters,
                   bool keeps_absent, const Task& task);

/// Gives a finished network the same sums, in either semiring, with no cycle of epsilons, and
/// nothing that lies on no complete path.
void remove_epsilon_cycles(Network& network, const Task& task);

}  // namespace pathsum::detail::graph
