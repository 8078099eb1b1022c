// The CTC topologies, from columns to tokens. State 0 starts, and follows a blank. Each token has a
// state, in which its run of frames goes on.
#include "fsa/operation.h"
#include "pathsum/builders.h"

namespace pathsum {
namespace detail {
namespace {

struct Columns {
  Label count;
  Label blank;

  State state_after(Label column) const {
    if (column == blank) return 0;
    return column < blank ? column + 1 : column;
  }
  Label last_read_in(State state) const {
    if (state == 0) return blank;
    return state <= blank ? state - 1 : state;
  }
};

void add_every_column(State state, Columns columns, Draft& draft, const Task& task) {
  for (Label column = 0; column < columns.count; ++column) {
    const bool starts_token = column != columns.blank && column != columns.last_read_in(state);
    draft.add({state, columns.state_after(column), column, 0}, starts_token ? column : kEpsilon);
    task.advance(5);
  }
  draft.add_final(state, 0);
}

Draft topology(Columns columns, bool is_compact, const Task& task) {
  const std::int64_t count = columns.count;
  const std::int64_t arcs = is_compact ? 3 * count - 1 : count * (count + 1);
  if (arcs > task.budget().available() / std::int64_t{sizeof(Arc) + sizeof(Label)}) {
    task.fail<LimitError>(count, " classes need ", arcs, " arcs, but memory_limit is ",
                          task.call().context().memory_limit, " bytes; raise memory_limit",
                          is_compact ? "" : ", or use the compact topology");
  }
  Draft draft(task, true);
  draft.reserve(arcs);
  for (State state = 0; state < count; ++state) {
    if (state == 0 || !is_compact) {
      add_every_column(state, columns, draft, task);
    } else {
      draft.add({state, state, columns.last_read_in(state), 0}, kEpsilon);
      draft.add({state, 0, kEpsilon, 0}, kEpsilon);
      task.advance(10);
    }
  }
  draft.finish(count, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa ctc_topology(std::int64_t num_classes, const CtcTopologyOptions& options,
                 const Context& context) {
  using namespace detail;
  const Call call("ctc_topology", context);
  if (num_classes < 1) {
    call.fail("num_classes is ", num_classes, ", but must be at least 1, for the blank");
  }
  if (num_classes >= kMostStates) {
    call.fail<LimitError>("num_classes is ", num_classes, ", but the limit is ", kMostStates - 1);
  }
  if (options.blank < -num_classes || options.blank >= num_classes) {
    call.fail("blank is ", options.blank, ", but there are ", num_classes, " classes");
  }
  const Columns columns{static_cast<Label>(num_classes),
                        static_cast<Label>((options.blank + num_classes) % num_classes)};
  return run_task(
      call, 0, [&](const Task& task) { return to_fsa(topology(columns, options.compact, task)); });
}

}  // namespace pathsum
