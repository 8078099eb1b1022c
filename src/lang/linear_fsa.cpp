// The automaton of one path.
#include <algorithm>

#include "lang/sequences.h"

namespace pathsum {
namespace detail {
namespace {

Draft chain(std::span<const Label> labels, std::span<const Label> outputs, bool is_transducer,
            const Task& task) {
  const State length = next_state(std::max(std::ssize(labels), std::ssize(outputs)), task);
  const auto at = [](std::span<const Label> side, State position) {
    return position < std::ssize(side) ? side[position] : kEpsilon;
  };
  Draft draft(task, is_transducer);
  draft.reserve(length + 1);
  for (State state = 0; state < length; ++state) {
    draft.add({state, state + 1, at(labels, state), 0}, at(outputs, state));
    task.advance(5);
  }
  draft.add_final(length, 0);
  draft.finish(length + 1, task);
  return draft;
}

}  // namespace

Fsa linear_fsa(const GivenSequences& labels, const std::optional<GivenSequences>& outputs,
               const Context& context) {
  const Call call("linear_fsa", context);
  const Sequences read(call, "labels", labels);
  std::optional<Sequences> written;
  if (outputs) {
    written.emplace(call, "outputs", *outputs);
    if (written->is_batch() != read.is_batch()) {
      call.fail("labels and outputs must both be one sequence, or both be batches");
    }
    if (written->size() != read.size()) {
      call.fail("there are ", read.size(), " sequences of labels, but ", written->size(),
                " of outputs");
    }
  }
  return read.build(call, written.has_value(), [&](std::int64_t member, const Task& task) {
    const Buffer<Label> inputs = read.read(member, task);
    return written ? chain(inputs, written->read(member, task), true, task)
                   : chain(inputs, {}, false, task);
  });
}

}  // namespace detail

using detail::GivenSequences;

Fsa linear_fsa(const std::vector<Label>& labels, const Context& context) {
  return detail::linear_fsa(GivenSequences::one(labels), {}, context);
}

Fsa linear_fsa(const Targets& labels, const Context& context) {
  return detail::linear_fsa(GivenSequences{labels}, {}, context);
}

Fsa linear_fsa(const std::vector<Label>& labels, const std::vector<Label>& outputs,
               const Context& context) {
  return detail::linear_fsa(GivenSequences::one(labels), GivenSequences::one(outputs), context);
}

Fsa linear_fsa(const Targets& labels, const Targets& outputs, const Context& context) {
  return detail::linear_fsa(GivenSequences{labels}, GivenSequences{outputs}, context);
}

}  // namespace pathsum
