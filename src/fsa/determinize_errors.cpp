#include "fsa/determinize_errors.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "core/text.h"
#include "fsa/completions.h"

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "an example for the error";

/// In brackets. Of a long string, only the part around `focus` is shown.
std::string spelled(std::span<const Label> labels, const Symbols& symbols, std::int64_t focus = 0) {
  constexpr std::int64_t kMostShown = 40;
  const std::int64_t end =
      std::min(std::ssize(labels), std::max(kMostShown, focus + kMostShown / 2));
  const std::int64_t begin = std::max<std::int64_t>(0, end - kMostShown);
  std::string text = begin > 0 ? "[... " : "[";
  for (std::int64_t at = begin; at < end; ++at) {
    const auto symbol = symbols.symbol(labels[at]);
    text += message(at > begin ? " " : "", symbol ? in_quotes(*symbol) : message(labels[at]));
  }
  return text + (end < std::ssize(labels) ? " ...]" : "]");
}

[[noreturn]] void fail_with_example(const SubsetStepper& stepper, const Clash& clash,
                                    Buffer<Label> input, std::span<const Label> written,
                                    const LabelNames& names, const Task& task) {
  const Graph& graph = stepper.graph();
  const auto add = [&](Buffer<Label>& labels, Label label) {
    if (label != graph.epsilon && label != kFinal) labels.push_back(label);
  };
  add(input, clash.label);
  std::array outputs{task.buffer<Label>(kWhat), task.buffer<Label>(kWhat)};
  for (Buffer<Label>& output : outputs) output.append(written);
  stepper.strings().spell_onto(clash.first, outputs[0]);
  stepper.strings().spell_onto(clash.second, outputs[1]);

  const Completions completions(graph, Incoming(graph, task), task);
  for (State state = clash.state; state != graph.final_state();) {
    const std::int32_t arc = completions.of_state[state].first_arc;
    add(input, graph.arcs[arc].label);
    for (Buffer<Label>& output : outputs) add(output, graph.output(arc));
    state = graph.arcs[arc].destination;
  }
  if (std::ranges::lexicographical_compare(outputs[1], outputs[0])) {
    std::swap(outputs[0], outputs[1]);
  }
  const std::int64_t parting =
      std::ranges::mismatch(outputs[0], outputs[1]).in1 - outputs[0].begin();
  task.fail("the input ", spelled(input, names.inputs), " has two outputs, ",
            spelled(outputs[0], names.outputs, parting), " and ",
            spelled(outputs[1], names.outputs, parting),
            ", but a deterministic transducer can have only one; tell them apart with "
            "disambiguation symbols on the input side, or project the transducer to an acceptor");
}

}  // namespace

void fail_to_be_functional(SubsetStepper& stepper, std::span<const Label> input,
                           const LabelNames& names, const Task& task) {
  auto subset = task.buffer<Member>(kWhat, 1, kStartMember);
  auto read = task.buffer<Label>(kWhat);
  auto written = task.buffer<Label>(kWhat);
  try {
    for (const Label label : input) {
      stepper.strings().spell_onto(stepper.follow(subset, label), written);
      read.push_back(label);
    }
  } catch (const Clash& clash) {
    fail_with_example(stepper, clash, std::move(read), written, names, task);
  }
  throw std::logic_error("determinize: a clash of outputs did not recur");
}

void fail_to_settle(Drift drift, std::span<const Label> input, std::span<const Label> loop,
                    const LabelNames& names, const Task& task) {
  // The search meets the loop only after many turns, which would just clutter the example.
  for (std::int64_t period = 1; period < std::ssize(loop); ++period) {
    if (std::ssize(loop) % period == 0 &&
        std::equal(loop.begin() + period, loop.end(), loop.begin())) {
      loop = loop.first(period);
    }
  }
  std::int64_t start = 0;
  for (; !input.empty(); input = input.first(input.size() - 1)) {
    const std::int64_t before = (start == 0 ? std::ssize(loop) : start) - 1;
    if (input.back() != loop[before]) break;
    start = before;
  }
  auto turn = task.buffer<Label>(kWhat);
  turn.append(loop.subspan(start));
  turn.append(loop.first(start));
  task.fail<LimitError>(
      "the automaton may not be determinizable: after the input ", spelled(input, names.inputs),
      ", several paths loop on ", spelled(turn, names.inputs), ", and their ",
      drift == Drift::of_scores ? "scores" : "outputs",
      " drift further apart with each turn; tell them apart with disambiguation symbols");
}

}  // namespace pathsum::detail
