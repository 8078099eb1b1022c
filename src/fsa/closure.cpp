// Closure, in linear time. Every repeat ends in one new state, the hub, which can stop or start
// again. The operand's start cannot serve as the hub, because its own arcs may lead back to it.
#include "fsa/splice.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

Draft repeated(const Graph& graph, bool is_plus, const Task& task, Tracing tracing) {
  Draft draft(task, graph.is_transducer, graph.epsilon, tracing);
  if (graph.is_empty() && is_plus) return draft;
  // Starting at the hub is what allows no repeats at all.
  const State hub = is_plus ? graph.final_state() : 0;
  const Splice body{.start = is_plus ? 0 : 1, .exit = hub};
  draft.reserve(graph.num_arcs + 2);
  if (is_plus) body.add_all(graph, draft, task);
  if (!graph.is_empty()) add_link(hub, body.start, draft);
  add_ending(hub, draft);
  if (!is_plus) body.add_all(graph, draft, task);
  draft.finish(states_before_last(graph) + 1, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa closure(const Fsa& a, const ClosureOptions& options, const Context& context) {
  using namespace detail;
  return transform(Call("closure", context), a, Form::of(a), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return repeated(graph, options.plus, task, tracing);
                   });
}

}  // namespace pathsum
