#include "fsa/splice.h"

namespace pathsum::detail {
namespace {

void trace_to_nothing(Draft& draft) {
  draft.origins.add(kNoArc);
  draft.second_origins.add(kNoArc);
}

}  // namespace

Form joined_form(const Call& call, const Fsa& a, const Fsa& b) {
  Form form{.is_transducer = a.is_transducer() || b.is_transducer()};
  form.input_symbols =
      merged_symbols(call, a.input_symbols(), b.input_symbols(), "the operands' labels");
  if (form.is_transducer) {
    form.output_symbols =
        merged_symbols(call, a.output_symbols(), b.output_symbols(), "the operands' outputs");
  }
  return form;
}

void Splice::trace(std::int64_t arc, Draft& draft) const {
  draft.origins.add(is_second_operand ? kNoArc : first_origin + arc);
  draft.second_origins.add(is_second_operand ? first_origin + arc : kNoArc);
}

void Splice::add_arc(const Graph& graph, std::int64_t arc, Draft& draft) const {
  const Arc& given = graph.arcs[arc];
  if (given.label == kFinal && exit != kNoState) {
    add_as_epsilon(graph, arc, exit, draft);
    return;
  }
  draft.add({start + given.source, start + given.destination, given.label, given.score},
            graph.output(arc));
  trace(arc, draft);
}

void Splice::add_as_epsilon(const Graph& graph, std::int64_t arc, State destination,
                            Draft& draft) const {
  const Arc& given = graph.arcs[arc];
  draft.add({start + given.source, destination, draft.epsilon, given.score}, draft.epsilon);
  trace(arc, draft);
}

void Splice::add_all(const Graph& graph, Draft& draft, const Task& task) const {
  for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
    add_arc(graph, arc, draft);
    task.advance(5);
  }
}

void add_link(State source, State destination, Draft& draft) {
  draft.add({source, destination, draft.epsilon, 0}, draft.epsilon);
  trace_to_nothing(draft);
}

void add_ending(State source, Draft& draft) {
  draft.add_final(source, 0);
  trace_to_nothing(draft);
}

}  // namespace pathsum::detail
