// The automaton of one path.
#include <algorithm>

#include "lang/builder_arcs.h"
#include "lang/gpu.h"
#include "lang/sequences.h"

namespace pathsum {
namespace detail {
namespace {

Draft chain(std::span<const Label> labels, std::span<const Label> outputs, bool is_transducer,
            const Task& task) {
  const State length = next_state(std::max(std::ssize(labels), std::ssize(outputs)), task);
  Draft draft(task, is_transducer);
  draft.reserve(length + 1);
  for (State state = 0; state <= length; ++state) {
    const auto [arc, output] = chain_arc(labels, outputs, state);
    draft.add(arc, output);
    task.advance(5);
  }
  draft.finish(length + 1, task);
  return draft;
}

/// Gives nothing if a GPU meets a bad id.
std::optional<Fsa> chains_on(Device device, const Call& call, const GivenSequences& labels,
                             const std::optional<GivenSequences>& outputs) {
  const Sequences read(call, "labels", labels, device);
  std::optional<Sequences> written;
  if (outputs) {
    written.emplace(call, "outputs", *outputs, device);
    if (written->is_batch() != read.is_batch()) {
      call.fail("labels and outputs must both be one sequence, or both be batches");
    }
    if (written->size() != read.size()) {
      call.fail("there are ", read.size(), " sequences of labels, but ", written->size(),
                " of outputs");
    }
  }
  if (device.is_cuda()) return gpu::automata::linear_fsa(call, read, written, device);
  return read.build(call, written.has_value(), [&](std::int64_t member, const Task& task) {
    const Buffer<Label> inputs = read.read(member, task);
    return written ? chain(inputs, written->read(member, task), true, task)
                   : chain(inputs, {}, false, task);
  });
}

}  // namespace

Fsa linear_fsa(const GivenSequences& labels, const std::optional<GivenSequences>& outputs,
               const LinearFsaOptions& options, const Context& context) {
  const Call call("linear_fsa", context);
  return build_on(options.device.value_or(labels.rows.ids().device), context,
                  [&](Device device) { return chains_on(device, call, labels, outputs); });
}

}  // namespace detail

using detail::GivenSequences;

Fsa linear_fsa(const std::vector<Label>& labels, const LinearFsaOptions& options,
               const Context& context) {
  return detail::linear_fsa(GivenSequences::one(labels), {}, options, context);
}

Fsa linear_fsa(const Targets& labels, const LinearFsaOptions& options, const Context& context) {
  return detail::linear_fsa(GivenSequences{labels}, {}, options, context);
}

Fsa linear_fsa(const std::vector<Label>& labels, const std::vector<Label>& outputs,
               const LinearFsaOptions& options, const Context& context) {
  return detail::linear_fsa(GivenSequences::one(labels), GivenSequences::one(outputs), options,
                            context);
}

Fsa linear_fsa(const Targets& labels, const Targets& outputs, const LinearFsaOptions& options,
               const Context& context) {
  return detail::linear_fsa(GivenSequences{labels}, GivenSequences{outputs}, options, context);
}

}  // namespace pathsum
