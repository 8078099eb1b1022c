// Epsilon cycles are solved by Gaussian elimination, done once, on formulas.
//
// Each state of a cyclic component becomes two: where paths enter it, and where they leave. States
// are eliminated in turn, those with the fewest links first, and each hands its links on to those
// that remain. A path then climbs, from entrance to entrance in that order, crosses to an exit by
// that state's loops, and descends from exit to exit. The time is cubic in a component at worst.
#include <algorithm>
#include <functional>

#include "fsa/components.h"
#include "fsa/connect.h"
#include "loss/graph/network.h"

namespace pathsum::detail::graph {
namespace {

constexpr const char* kCycles = "the ways round the epsilon cycles";
constexpr std::int32_t kNone = -1;

Draft epsilon_part(const Graph& graph, const Task& task) {
  const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
  Draft part(task, false, graph.epsilon);
  for (const Arc& arc : std::span(graph.arcs, graph.num_arcs)) {
    if (arc.label == graph.epsilon && is_useful[arc.source] != 0) part.add(arc, arc.label);
  }
  part.finish(graph.final_state(), task);
  return part;
}

class Elimination {
 public:
  Elimination(Network& network, const Components& components, const Task& task)
      : network_(network),
        graph_(network.draft.graph()),
        components_(components),
        task_(task),
        states_(task.budget(), kCycles, graph_.num_states, {}),
        links_(task.budget(), kCycles),
        index_(task.budget(), kCycles),
        heap_(task.budget(), kCycles),
        successors_(task.budget(), kCycles),
        result_(task, true, graph_.epsilon) {}

  Draft run() && {
    State count = graph_.final_state();
    for (State state = 0; state < graph_.final_state(); ++state) {
      const bool is_cyclic = components_.is_cyclic[components_.of_state[state]] != 0;
      states_[state].exit = is_cyclic ? next_state(count++, task_) : state;
    }
    for (std::int64_t index = 0; index < graph_.num_arcs; ++index) {
      const Arc& arc = graph_.arcs[index];
      if (arc.label == graph_.epsilon && states_[arc.source].exit != arc.source &&
          components_.of_state[arc.source] == components_.of_state[arc.destination]) {
        join(arc.source, arc.destination, network_.term(index));
      } else {
        result_.add({states_[arc.source].exit, arc.destination, arc.label, 0},
                    network_.term(index));
      }
    }
    for (State state = 0; state < graph_.final_state(); ++state) {
      if (states_[state].exit != state) queue(state);
    }
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::greater());
      const Turn turn = heap_.back();
      heap_.pop_back();
      const Ends& ends = states_[turn.state];
      if (!ends.is_eliminated && turn.cost == ends.cost()) eliminate(turn.state);
    }
    Draft sorted = Draft::sorted_by_source(result_.arcs, result_.outputs, count, task_);
    sorted.epsilon = graph_.epsilon;
    sorted.finish(count, task_);
    return sorted;
  }

 private:
  struct Link {
    State source;
    State destination;
    Term term;
    std::int32_t next_out;
    std::int32_t next_in;
  };

  /// A state's links to others. Its lists also hold those to states since eliminated.
  struct Ends {
    State exit = kNoState;
    Term loop = kNever;
    std::int32_t first_out = kNone;
    std::int32_t first_in = kNone;
    std::int32_t outs = 0;
    std::int32_t ins = 0;
    bool is_eliminated = false;

    std::int64_t cost() const { return std::int64_t{ins} * outs; }
  };

  struct Turn {
    std::int64_t cost;
    State state;

    auto operator<=>(const Turn&) const = default;
  };

  void queue(State state) {
    heap_.push_back({states_[state].cost(), state});
    std::ranges::push_heap(heap_, std::greater());
  }

  void join(State source, State destination, Term term) {
    task_.advance(30);
    Ends& from = states_[source];
    Ends& to = states_[destination];
    if (source == destination) {
      from.loop = network_.formulas.plus(from.loop, term);
      return;
    }
    const State fresh = next_state(links_.size(), task_);
    const std::int32_t link =
        index_.find_or_add(hash_with(hash_with(0, source), destination), fresh, [&](auto known) {
          return links_[known].source == source && links_[known].destination == destination;
        });
    if (link == fresh) {
      links_.push_back({source, destination, kNever, std::exchange(from.first_out, link),
                        std::exchange(to.first_in, link)});
      ++from.outs;
      ++to.ins;
    }
    links_[link].term = network_.formulas.plus(links_[link].term, term);
  }

  void add_epsilon(State source, State destination, Term term) {
    result_.add({source, destination, graph_.epsilon, 0}, term);
  }

  void eliminate(State state) {
    Formulas& formulas = network_.formulas;
    Ends& ends = states_[state];
    ends.is_eliminated = true;
    const Term loops = formulas.star(ends.loop, state);
    add_epsilon(state, ends.exit, loops);

    successors_.clear();
    for (std::int32_t at = ends.first_out; at != kNone; at = links_[at].next_out) {
      Link onward = links_[at];
      if (states_[onward.destination].is_eliminated) continue;
      onward.term = formulas.times(loops, onward.term);
      successors_.push_back(onward);
      add_epsilon(state, onward.destination, onward.term);
      --states_[onward.destination].ins;
    }
    for (std::int32_t at = ends.first_in; at != kNone; at = links_[at].next_in) {
      const Link inward = links_[at];
      if (states_[inward.source].is_eliminated) continue;
      add_epsilon(states_[inward.source].exit, ends.exit, formulas.times(inward.term, loops));
      --states_[inward.source].outs;
      for (const Link& onward : successors_) {
        join(inward.source, onward.destination, formulas.times(inward.term, onward.term));
      }
      queue(inward.source);
    }
    for (const Link& onward : successors_) queue(onward.destination);
  }

  Network& network_;
  Graph graph_;
  const Components& components_;
  const Task& task_;
  Buffer<Ends> states_;
  Buffer<Link> links_;
  HashIndex index_;
  Buffer<Turn> heap_;  ///< with turns that are out of date
  Buffer<Link> successors_;
  Draft result_;  ///< in no order
};

}  // namespace

void remove_epsilon_cycles(Network& network, const Task& task) {
  const Graph graph = network.draft.graph();
  // Trimming comes last, so that an error names a state by the caller's number.
  if (std::ranges::find(network.draft.arcs, graph.epsilon, &Arc::label) !=
      network.draft.arcs.end()) {
    const Draft part = epsilon_part(graph, task);
    const Components components(part.graph(), task);
    if (std::ranges::find(components.is_cyclic, 1) != components.is_cyclic.end()) {
      network.draft = Elimination(network, components, task).run();
    }
  }
  trim(network.draft, task);
}

}  // namespace pathsum::detail::graph
