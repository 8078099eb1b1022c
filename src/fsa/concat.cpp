// Concatenation, in linear time: the first operand's final arcs become epsilon arcs to the start of
// the second.
#include "fsa/splice.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

Draft concatenate(const Graph& a, const Graph& b, const Task& task, Tracing tracing) {
  Draft draft(task, a.is_transducer || b.is_transducer, a.epsilon, tracing, tracing);
  if (a.is_empty() || b.is_empty()) return draft;
  const State joint = a.final_state();
  const State last = next_state(joint + states_before_last(b), task);
  draft.reserve(a.num_arcs + b.num_arcs);
  Splice{.exit = joint}.add_all(a, draft, task);
  Splice{.start = joint, .is_second_operand = true}.add_all(b, draft, task);
  draft.finish(last, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa concat(const Fsa& a, const Fsa& b, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  const Call call("concat", context);
  return combine(call, a, b, joined_form(call, a, b), options.arc_maps, concatenate);
}

}  // namespace pathsum
