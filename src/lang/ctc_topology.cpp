// The CTC topologies, from columns to tokens.
#include "fsa/operation.h"
#include "lang/builder_arcs.h"
#include "lang/gpu.h"
#include "pathsum/builders.h"

namespace pathsum {
namespace detail {
namespace {

Draft draft_of(Topology topology, const Task& task) {
  Draft draft(task, true);
  draft.reserve(topology.arcs());
  for (State state = 0; state < topology.classes; ++state) {
    const std::int64_t degree = topology.arcs_before(state + 1) - topology.arcs_before(state);
    for (Label rank = 0; rank < degree; ++rank) {
      const auto [arc, output] = topology.arc(state, rank);
      draft.add(arc, output);
      task.advance(5);
    }
  }
  draft.finish(topology.classes, task);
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
  const Topology topology{static_cast<Label>(num_classes),
                          static_cast<Label>((options.blank + num_classes) % num_classes),
                          options.compact};
  if (topology.arcs() > context.memory_limit / std::int64_t{sizeof(Arc) + sizeof(Label)}) {
    call.fail<LimitError>(num_classes, " classes need ", topology.arcs(),
                          " arcs, but memory_limit is ", context.memory_limit,
                          " bytes; raise memory_limit",
                          options.compact ? "" : ", or use the compact topology");
  }
  if (options.device.is_cuda()) return gpu::automata::ctc_topology(call, topology, options.device);
  return run_task(call, 0, [&](const Task& task) { return to_fsa(draft_of(topology, task)); });
}

}  // namespace pathsum
