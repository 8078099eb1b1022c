// The CTC alignments of one target. State 2i reads the blanks before token i, and state 2i + 1
// reads the token's run of frames.
#include <limits>

#include "lang/sequences.h"

namespace pathsum {
namespace detail {
namespace {

void check_tokens(std::span<const Label> target, Label blank, const Task& task) {
  for (std::int64_t position = 0; position < std::ssize(target); ++position) {
    if (target[position] != blank && target[position] != kEpsilon) continue;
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
    const bool is_in_token = state % 2 == 1;
    const Label column = is_in_token ? target[state / 2] : blank;
    draft.add({state, state, column, 0}, kEpsilon);
    if (is_in_token) draft.add({state, state + 1, blank, 0}, kEpsilon);
    const State next = (state + 1) / 2;
    if (next == std::ssize(target)) {
      draft.add_final(state, 0);
    } else if (target[next] != column) {
      draft.add({state, 2 * next + 1, target[next], 0}, target[next]);
    }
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
  const Sequences sequences(call, "targets", targets);
  return sequences.build(call, true, [&](std::int64_t member, const Task& task) {
    return alignments(sequences.read(member, task), static_cast<Label>(options.blank), task);
  });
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
