#include "fsa/draft.h"

#include <numeric>

namespace pathsum::detail {

Origins::Origins(const Task& task, Tracing tracing)
    : tracing_(tracing),
      arcs_(task.budget(), "the arc map"),
      offsets_(task.budget(), "the arc map", tracing == Tracing::many ? 1 : 0, 0) {}

void Origins::add_all(std::span<const std::int64_t> arcs) {
  if (!is_kept()) return;
  arcs_.append(arcs);
  offsets_.push_back(arcs_.size());
}

std::span<const std::int64_t> Origins::of(std::int64_t arc) const {
  if (tracing_ == Tracing::many) {
    return {arcs_.data() + offsets_[arc], arcs_.data() + offsets_[arc + 1]};
  }
  if (tracing_ == Tracing::none || arcs_[arc] == kNoArc) return {};
  return {&arcs_[arc], 1};
}

Origins Origins::through(const Origins& earlier, const Task& task) const {
  if (!is_kept()) return {};
  Origins traced(task, std::max(tracing_, earlier.tracing_));
  const std::int64_t count = tracing_ == Tracing::many ? offsets_.size() - 1 : arcs_.size();
  for (std::int64_t arc = 0; arc < count; ++arc) {
    for (const std::int64_t middle : of(arc)) traced.arcs_.append(earlier.of(middle));
    if (traced.tracing_ == Tracing::many) {
      traced.offsets_.push_back(traced.arcs_.size());
    } else {
      traced.arcs_.resize(arc + 1, kNoArc);
    }
  }
  return traced;
}

Draft::Draft(const Task& task, bool transducer, Label epsilon_label, Tracing tracing,
             Tracing second_tracing)
    : arcs(task.budget(), "the result's arcs"),
      outputs(task.budget(), "the result's arcs"),
      offsets(task.budget(), "the result's states", 1, 0),
      origins(task, tracing),
      second_origins(task, second_tracing),
      epsilon(epsilon_label),
      is_transducer(transducer) {}

Draft Draft::copy_of(const Graph& graph, const Task& task, Tracing tracing) {
  Draft copy(task, graph.is_transducer, graph.epsilon, tracing);
  copy.reserve(graph.num_arcs);
  copy.arcs.append({graph.arcs, graph.arcs + graph.num_arcs});
  if (graph.is_transducer) copy.outputs.append({graph.outputs, graph.outputs + graph.num_arcs});
  copy.offsets.reserve(std::int64_t{graph.num_states} + 1);
  for (State state = 0; state < graph.num_states; ++state) copy.offsets.push_back(graph.end(state));
  for (std::int64_t arc = 0; copy.origins.is_kept() && arc < graph.num_arcs; ++arc) {
    copy.origins.add(arc);
  }
  task.advance(graph.num_arcs);
  return copy;
}

Draft Draft::sorted_by_source(std::span<const Arc> arcs, std::span<const Label> outputs,
                              std::int64_t states, const Task& task) {
  Draft draft(task, !outputs.empty());
  draft.reserve(std::ssize(arcs));
  draft.arcs.resize_uninitialised(std::ssize(arcs));
  draft.outputs.resize_uninitialised(std::ssize(outputs));
  // A counting sort, in which each state's end is worked back to its start.
  draft.offsets.resize(states + 1);
  for (const Arc& arc : arcs) ++draft.offsets[arc.source];
  std::partial_sum(draft.offsets.begin(), draft.offsets.end(), draft.offsets.begin());
  for (std::size_t index = arcs.size(); index-- > 0;) {
    const std::int64_t place = --draft.offsets[arcs[index].source];
    draft.arcs[place] = arcs[index];
    if (draft.is_transducer) draft.outputs[place] = outputs[index];
  }
  task.advance(4 * std::ssize(arcs));
  return draft;
}

void Draft::reserve(std::int64_t arc_count) {
  arcs.reserve(arc_count);
  if (is_transducer) outputs.reserve(arc_count);
  origins.reserve(arc_count);
  second_origins.reserve(arc_count);
}

void Draft::finish(std::int64_t states_before_last, const Task& task) {
  const State last = next_state(states_before_last, task);
  const std::int64_t states = last == 0 ? 0 : last + 1;
  offsets.clear();
  offsets.reserve(states + 1);
  offsets.resize(states + 1, 0);
  for (Arc& arc : arcs) {
    if (arc.label == kFinal) arc.destination = last;
    if (!(arc.score < kInfinity<float>)) task.fail("a score is too large for float32");
    ++offsets[arc.source + 1];
  }
  for (std::int64_t state = 0; state < states; ++state) offsets[state + 1] += offsets[state];
  task.advance(arcs.size());
}

Graph Draft::graph() const {
  return {.arcs = arcs.data(),
          .outputs = outputs.data(),
          .offsets = offsets.data(),
          .num_arcs = arcs.size(),
          .num_states = static_cast<State>(offsets.size() - 1),
          .epsilon = epsilon,
          .is_transducer = is_transducer};
}

State next_state(std::int64_t count, const Task& task) {
  if (count >= kMostStates) {
    task.fail<LimitError>("an automaton can have at most ", kMostStates, " states");
  }
  return static_cast<State>(count);
}

}  // namespace pathsum::detail
