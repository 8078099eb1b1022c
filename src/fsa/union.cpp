// Union, in linear time: a new start state has an epsilon arc to each operand's.
#include "fsa/splice.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

Draft unite(const Graph& a, const Graph& b, const Task& task, Tracing tracing) {
  Draft draft(task, a.is_transducer || b.is_transducer, a.epsilon, tracing, tracing);
  if (a.is_empty() && b.is_empty()) return draft;
  const Splice first{.start = 1};
  const Splice second{.start = next_state(1 + states_before_last(a), task),
                      .is_second_operand = true};
  const State last = next_state(second.start + states_before_last(b), task);
  draft.reserve(2 + a.num_arcs + b.num_arcs);
  if (!a.is_empty()) add_link(0, first.start, draft);
  if (!b.is_empty()) add_link(0, second.start, draft);
  first.add_all(a, draft, task);
  second.add_all(b, draft, task);
  draft.finish(last, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa union_of(const Fsa& a, const Fsa& b, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  const Call call("union", context);
  return combine(call, a, b, joined_form(call, a, b), options.arc_maps, unite);
}

}  // namespace pathsum
