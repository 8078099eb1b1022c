#include "fsa/advance_outputs.h"

#include <vector>

#include "core/hash_index.h"

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "the outputs that can move";

/// For each state, the outputs with which all of its paths begin. They are a prefix of those of its
/// first completion, which are kept as linked lists with shared tails.
class CertainOutputs {
 public:
  CertainOutputs(const Graph& graph, const Incoming& incoming, const Completions& completions,
                 const Task& task)
      : graph_(graph),
        task_(task),
        lists_(task.buffer<List>(kWhat, graph.num_states, {kFinal, kNoState})),
        counts_(task.buffer<std::int16_t>(kWhat, graph.num_states)) {
    // First by state, which reads the arcs in order. An arc that writes nothing is then skipped.
    for (State state = 0; state < graph.final_state(); ++state) {
      const std::int32_t arc = completions.of_state[state].first_arc;
      lists_[state] = {writes(arc) ? graph.outputs[arc] : kFinal, graph.arcs[arc].destination};
    }
    const Buffer<State>& order = completions.order;
    for (std::int64_t at = 1; at < order.size(); ++at) {
      if (at + 32 < order.size()) {
        prefetch(&lists_[order[at + 32]]);
        prefetch(&lists_[lists_[order[at + 16]].rest]);
      }
      const State state = order[at];
      if (lists_[state].first == kFinal) lists_[state] = lists_[lists_[state].rest];
      task.advance(20);
    }
    for (State state = 0; state < graph.final_state(); ++state) count_agreeing(state);
    limit_by_successors(incoming);
  }

  int count(State state) const { return counts_[state]; }

  Label output(State state, int position) const {
    for (int skipped = 0; skipped < position; ++skipped) state = lists_[state].rest;
    task_.advance(position);
    return lists_[state].first;
  }

 private:
  struct List {
    Label first;  ///< kFinal if the list is empty
    State rest;   ///< the state whose list follows
  };

  bool writes(std::int64_t arc) const {
    return graph_.outputs[arc] != graph_.epsilon && graph_.outputs[arc] != kFinal;
  }

  List list_through(std::int64_t arc) const {
    const State next = graph_.arcs[arc].destination;
    return writes(arc) ? List{graph_.outputs[arc], next} : lists_[next];
  }

  /// Lists that turn out to be the same list give `most`, however short they are.
  int common_length(List a, List b, int most) const {
    for (int length = 0; length < most; ++length) {
      if (a.first != b.first) return length;
      if (a.rest == b.rest) break;
      a = lists_[a.rest];
      b = lists_[b.rest];
      task_.advance(5);
    }
    return most;
  }

  void count_agreeing(State state) {
    int count = kMostAdvanced;
    const std::int64_t end = graph_.end(state);
    const bool branches = graph_.begin(state) + 1 < end;
    for (std::int64_t arc = graph_.begin(state); branches && arc < end && count > 0; ++arc) {
      count = common_length(lists_[state], list_through(arc), count);
      task_.advance(10);
    }
    counts_[state] = static_cast<std::int16_t>(count);
  }

  /// A state has no more than an arc writes and its destination has. Taking the states in the order
  /// of their counts settles each of them once.
  void limit_by_successors(const Incoming& incoming) {
    std::vector<Buffer<State>> by_count;
    for (int count = 0; count <= kMostAdvanced; ++count) {
      by_count.push_back(task_.buffer<State>(kWhat));
    }
    for (State state = 0; state < graph_.num_states; ++state) {
      if (counts_[state] < kMostAdvanced) by_count[counts_[state]].push_back(state);
    }
    for (int count = 0; count < kMostAdvanced; ++count) {
      for (std::int64_t at = 0; at < by_count[count].size(); ++at) {
        incoming.prefetch(by_count[count], at, [&](const Incoming::Entry& entry) {
          prefetch(&counts_[entry.source]);
          prefetch(&graph_.outputs[entry.arc]);
        });
        if (counts_[by_count[count][at]] < count) continue;
        for (const Incoming::Entry& entry : incoming.of(by_count[count][at])) {
          task_.advance(10);
          if (counts_[entry.source] <= count) continue;
          const int limit = count + (writes(entry.arc) ? 1 : 0);
          if (counts_[entry.source] == limit) continue;
          counts_[entry.source] = static_cast<std::int16_t>(limit);
          by_count[limit].push_back(entry.source);
        }
      }
    }
  }

  const Graph& graph_;
  const Task& task_;
  Buffer<List> lists_;
  Buffer<std::int16_t> counts_;
};

/// The states of the result, numbered as they are found.
class AdvancedStates {
 public:
  struct Entry {
    State state;
    int written;
  };

  explicit AdvancedStates(const Task& task)
      : task_(task), entries_(task.buffer<Entry>(kWhat)), index_(task.budget(), kWhat) {}

  std::int64_t size() const { return entries_.size(); }
  Entry operator[](State id) const { return entries_[id]; }

  State id_of(State state, int written) {
    const State id = index_.find_or_add(
        hash_with(hash_with(0, state), written), next_state(size(), task_), [&](State known) {
          return entries_[known].state == state && entries_[known].written == written;
        });
    if (id == size()) entries_.push_back({state, written});
    return id;
  }

 private:
  const Task& task_;
  Buffer<Entry> entries_;
  HashIndex index_;
};

bool can_any_move(const Graph& graph, const CertainOutputs& certain) {
  for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
    if (graph.outputs[arc] == graph.epsilon && certain.count(graph.arcs[arc].destination) > 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Draft> advance_outputs(const Graph& graph, const Incoming& incoming,
                                     const Completions& completions, const Task& task,
                                     Tracing tracing) {
  const CertainOutputs certain(graph, incoming, completions, task);
  if (!can_any_move(graph, certain)) return {};

  const std::int64_t most_arcs = 8 * graph.num_arcs + (1 << 20);
  Draft draft(task, true, graph.epsilon, tracing);
  AdvancedStates states(task);
  states.id_of(0, 0);
  for (State source = 0; source < states.size(); ++source) {
    const AdvancedStates::Entry from = states[source];
    for (std::int64_t index = graph.begin(from.state); index < graph.end(from.state); ++index) {
      const Arc& arc = graph.arcs[index];
      draft.origins.add(index);
      task.advance(50);
      if (arc.label == kFinal) {
        draft.add_final(source, arc.score);
        continue;
      }
      Label output = graph.outputs[index];
      int written = from.written;
      if (output != graph.epsilon && written > 0) {
        output = graph.epsilon;
        --written;
      }
      if (output == graph.epsilon && written < certain.count(arc.destination)) {
        output = certain.output(arc.destination, written++);
      }
      draft.add({source, states.id_of(arc.destination, written), arc.label, arc.score}, output);
    }
    if (draft.arcs.size() > most_arcs) return {};
  }
  draft.finish(states.size(), task);
  return draft;
}

}  // namespace pathsum::detail
