// The rules of fsa.h, checked on arrays that come from outside.
#include <algorithm>

#include "fsa/operation.h"

namespace pathsum::detail {
namespace {

void check_offsets(const Call& call, const char* name, std::span<const std::int64_t> offsets,
                   std::int64_t total) {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != total ||
      !std::ranges::is_sorted(offsets)) {
    call.fail(name, " must rise from 0 to ", total);
  }
}

/// Null if there is none.
const char* fault_of(const Graph& graph, std::int64_t index) {
  const Arc& arc = graph.arcs[index];
  const Label output = graph.output(index);
  if (arc.source < 0 || arc.source >= graph.num_states || index < graph.begin(arc.source) ||
      index >= graph.end(arc.source)) {
    return "is not among the arcs of its source";
  }
  if (arc.destination < 0 || arc.destination >= graph.num_states) return "leads to no state";
  if (arc.source == graph.final_state()) return "leaves the last state, which is the final one";
  if ((arc.label == kFinal) != (arc.destination == graph.final_state())) {
    return "breaks the rule that the arcs into the last state, and no others, are labelled FINAL";
  }
  if ((output == kFinal) != (arc.label == kFinal)) {
    return "has FINAL as only one of its label and its output";
  }
  const auto is_label = [&](Label label) { return label >= kFinal || label == graph.epsilon; };
  if (!is_label(arc.label) || !is_label(output)) return "has a negative label or output";
  if (!(arc.score < kInfinity<float>)) return "has a score that is neither finite nor -inf";
  return nullptr;
}

}  // namespace

void validate(const Call& call, const FsaView& view) {
  check_offsets(call, "arc_offsets", view.arc_offsets, std::ssize(view.arcs));
  check_offsets(call, "state_offsets", view.state_offsets, std::ssize(view.arc_offsets) - 1);
  const std::int64_t count = std::ssize(view.state_offsets) - 1;
  if (!view.is_batch && count != 1) call.fail("there are ", count, " automata, but no batch");
  if (view.outputs.size() != (view.is_transducer ? view.arcs.size() : 0)) {
    call.fail("there are ", view.outputs.size(), " outputs for the ", view.arcs.size(), " arcs of ",
              view.is_transducer ? "a transducer" : "an acceptor");
  }
  if (view.epsilon < 0 && view.epsilon != kEpsilon) call.fail("epsilon cannot be ", view.epsilon);

  for (std::int64_t member = 0; member < count; ++member) {
    const auto place = [&] { return view.is_batch ? message("automaton ", member, ": ") : ""; };
    const std::int64_t states = view.state_offsets[member + 1] - view.state_offsets[member];
    if (states == 1 || states > kMostStates) {
      call.fail(place(), "there must be no states, or 2 to ", kMostStates, ", not ", states);
    }
    const Graph graph = Graph::of(view, member);
    for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
      if (const char* fault = fault_of(graph, index)) {
        const Arc& arc = graph.arcs[index];
        call.fail(place(), "the arc from ", arc.source, " to ", arc.destination, " with label ",
                  arc.label, " and score ", arc.score, " ", fault);
      }
    }
  }
}

}  // namespace pathsum::detail
