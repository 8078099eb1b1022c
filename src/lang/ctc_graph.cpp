// The CTC alignments of one target.
#include <limits>

#include "lang/builder_arcs.h"
#include "lang/gpu.h"
#include "lang/sequences.h"

namespace pathsum {
namespace detail {
namespace {

void check_tokens(std::span<const Label> target, Label blank, const Task& task) {
  for (std::int64_t position = 0; position < std::ssize(target); ++position) {
    if (is_token(target[position], blank)) continue;
    task.fail("targets holds ", target[position], " at position ", position,
              target[position] == blank
                  ? ", which is the blank; leave blanks out, pad with -1, or set blank"
                  : ", which is negative, and so padding; padding must come last");
  }
}

Draft alignments(std::span<const Label> target, Label blank, const Task& task) {
  check_tokens(target, blank, task);
  const State last_blank = next_state(2 * std::ssize(target), task);
  Draft draft(task, true);
  draft.reserve(5 * std::ssize(target) + 2);
  for (State state = 0; state <= last_blank; ++state) {
    for_ctc_arcs(target, blank, state,
                 [&](const Arc& arc, Label output) { draft.add(arc, output); });
    task.advance(10);
  }
  draft.finish(last_blank + 1, task);
  return draft;
}

}  // namespace

Fsa ctc_graph(const GivenSequences& targets, const CtcGraphOptions& options,
              const Context& context) {
  const Call call("ctc_graph", context);
  if (options.blank < 0 || options.blank > std::numeric_limits<Label>::max()) {
    call.fail(
        "blank is ", options.blank,
        ", but must be a column from 0 to 2**31 - 1; the number of classes is not known here, "
        "so it cannot count from the end");
  }
  const auto blank = static_cast<Label>(options.blank);
  const auto build = [&](Device device) -> std::optional<Fsa> {
    const Sequences sequences(call, "targets", targets, device);
    if (device.is_cuda()) return gpu::automata::ctc_graph(call, sequences, blank, device);
    return sequences.build(call, true, [&](std::int64_t member, const Task& task) {
      return alignments(sequences.read(member, task), blank, task);
    });
  };
  return build_on(options.device.value_or(targets.rows.ids().device), context, build);
}

}  // namespace detail

Fsa ctc_graph(const std::vector<Label>& target, const CtcGraphOptions& options,
              const Context& context) {
  return detail::ctc_graph(detail::GivenSequences::one(target), options, context);
}

Fsa ctc_graph(const Targets& targets, const CtcGraphOptions& options, const Context& context) {
  return detail::ctc_graph(detail::GivenSequences{targets}, options, context);
}

}  // namespace pathsum
