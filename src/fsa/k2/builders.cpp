#include "fsa/k2/builders.h"

namespace pathsum::detail::k2 {
namespace {

/// A graph for each sequence, from `write(sequence, length)`. `arcs` and `states` are for each
/// label.
template <class Write>
void write_each(Writer& writer, Lists sequences, int arcs, int states, const Task& task,
                Write write) {
  const std::int64_t places = sequences.rows.total + sequences.size();
  writer.reserve(arcs * places, states * places + sequences.size());
  for (std::int64_t row = 0; row < sequences.size(); ++row) {
    const Indexes labels = sequences.of(row, task);
    for (const Label& label : labels) {
      if (label >= 0) continue;
      task.fail("sequence ", row, " has ", label, " at position ", &label - labels.data(),
                ", but labels start at 0");
    }
    write(labels, static_cast<State>(labels.size()));
    writer.end_automaton();
  }
}

void check_max_token(Label max_token, const Task& task) {
  if (max_token < 0) task.fail("max_token is ", max_token, ", but must be 0 or more");
}

void write_full_topology(Writer& writer, Label max_token) {
  const std::int64_t last = std::int64_t{max_token} + 1;
  writer.reserve(last * (last + 1), last + 1);
  for (State state = 0; state <= max_token; ++state) {
    for (Label token = 0; token <= max_token; ++token) {
      writer.add(token, token, 0, token == state ? kZero : token);
    }
    writer.add(max_token + 1, kFinal, 0, kFinal);
    writer.end_state();
  }
}

/// A token of one frame is a loop on the start. A longer one goes by a state of its own.
void write_modified_topology(Writer& writer, Label max_token) {
  writer.reserve(4 * std::int64_t{max_token} + 2, std::int64_t{max_token} + 2);
  for (Label token = 0; token <= max_token; ++token) writer.add(0, token, 0, token);
  for (Label token = 1; token <= max_token; ++token) writer.add(token, token, 0, token);
  writer.add(max_token + 1, kFinal, 0, kFinal);
  writer.end_state();
  for (Label token = 1; token <= max_token; ++token) {
    writer.add(token, token, 0, kZero);
    writer.add(0, token, 0, kZero);
    writer.end_state();
  }
}

}  // namespace

Made linear_graphs(Lists labels, bool is_batch, const Task& task) {
  Writer writer(task, 0);
  write_each(writer, labels, 1, 1, task, [&](Indexes sequence, State length) {
    for (State at = 0; at <= length; ++at) {
      writer.add(at + 1, at < length ? sequence[at] : kFinal, 0);
      writer.end_state();
    }
  });
  return std::move(writer).finish(is_batch);
}

Made ctc_graphs(Lists targets, bool modified, const Task& task) {
  Writer writer(task, 1);
  write_each(writer, targets, 5, 2, task, [&](Indexes target, State length) {
    const auto token = [&](State at) { return at < length ? target[at] : kFinal; };
    for (State at = 0; at <= length; ++at) {
      writer.add(2 * at, kZero, 0, kZero);
      writer.add(2 * at + 1, token(at), 0, token(at));
      writer.end_state();
      if (at == length) break;
      writer.add(2 * at + 2, kZero, 0, kZero);
      writer.add(2 * at + 1, token(at), 0, kZero);
      const Label next = token(at + 1);
      if (modified || next != token(at)) writer.add(2 * at + 3, next, 0, next);
      writer.end_state();
    }
  });
  return std::move(writer).finish(true);
}

Made ctc_topology(Label max_token, bool modified, const Task& task) {
  check_max_token(max_token, task);
  Writer writer(task, 1);
  (modified ? write_modified_topology : write_full_topology)(writer, max_token);
  writer.end_automaton();
  return std::move(writer).finish(false);
}

Made token_loops(Label max_token, const Task& task) {
  check_max_token(max_token, task);
  Writer writer(task, 1);
  writer.reserve(std::int64_t{max_token} + 1, 2);
  for (Label token = 1; token <= max_token; ++token) writer.add(0, token, 0, token);
  writer.add(1, kFinal, 0, kFinal);
  writer.end_state();
  writer.end_automaton();
  return std::move(writer).finish(false);
}

Made edit_graphs(Lists sequences, float gap_score, const Task& task) {
  constexpr float kHalfAnEdit = -0.5F;
  Writer writer(task, 1);
  write_each(writer, sequences, 3, 1, task, [&](Indexes sequence, State length) {
    for (State at = 0; at <= length; ++at) {
      const Label token = at < length ? sequence[at] : kFinal;
      writer.add(at, kZero, gap_score, kZero);
      if (at < length) writer.add(at + 1, kZero, kHalfAnEdit, token);
      writer.add(at + 1, token, 0, token);
      writer.end_state();
    }
  });
  return std::move(writer).finish(true);
}

}  // namespace pathsum::detail::k2
