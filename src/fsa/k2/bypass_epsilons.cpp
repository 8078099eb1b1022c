// Epsilon removal that merges no arcs, and joins each state's epsilons to its cheaper side.
//
// A state usually takes copies of the real arcs in its closure. But a back-off arc leads from a
// state with few ways in to one with many ways out, and then it is cheaper to extend the arcs that
// come in. That is done only where the closure is a tree, so that no path is counted twice.
#include "fsa/connect.h"
#include "fsa/epsilon_closure.h"
#include "fsa/k2/algorithms.h"
#include "fsa/k2/properties.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kBypass = "the work of removing epsilons";

class EpsilonBypass {
 public:
  EpsilonBypass(const Graph& graph, const Buffer<std::uint8_t>& is_useful, Writer& writer,
                const Task& task)
      : graph_(graph),
        is_useful_(is_useful),
        writer_(writer),
        task_(task),
        silent_(graph, is_useful, task),
        closure_(silent_, Semiring::tropical, task),
        extends_(task.buffer<std::uint8_t>(kBypass, graph.num_states)),
        numbers_(task.buffer<State>(kBypass, graph.num_states, kNoState)),
        path_(task.buffer<std::int64_t>(kBypass)),
        pending_(task.buffer<Pending>(kBypass)) {}

  void run() {
    choose_sides_and_number();
    for (State state = 0; state < graph_.final_state(); ++state) {
      if (numbers_[state] == kNoState) continue;
      if (extends_[state] != 0 || silent_.graph.arcs_of(state).empty()) {
        path_.clear();
        copy_real_arcs(state, 0);
      } else {
        for (const State reached : closure_.find(state)) {
          path_.clear();
          closure_.append_best_path(reached, path_);
          copy_real_arcs(reached, closure_.score(reached));
        }
      }
      writer_.end_state();
    }
  }

 private:
  struct Pending {
    std::int64_t arc;
    std::int64_t depth;  ///< of `path_` before it
    double score;        ///< likewise
  };

  bool is_real(const Arc& arc) const {
    return arc.label != kZero && arc.score != kImpossible && is_useful_[arc.source] != 0 &&
           is_useful_[arc.destination] != 0;
  }

  void choose_sides_and_number() {
    auto entering = task_.buffer<Index>(kBypass, graph_.num_states);
    auto leaving = task_.buffer<Index>(kBypass, graph_.num_states);
    for (const Arc& arc : std::span(graph_.arcs, graph_.num_arcs)) {
      if (!is_real(arc)) continue;
      ++entering[arc.destination];
      ++leaving[arc.source];
    }
    auto sizes = task_.buffer<Index>(kBypass, graph_.num_states, 1);
    const Buffer<State>& order = silent_.components.states;
    for (State place = graph_.final_state(); place >= 0; --place) {
      const State state = order[place];
      const std::span<const Arc> epsilons = silent_.graph.arcs_of(state);
      if (epsilons.empty() || is_useful_[state] == 0) continue;
      const std::span<const State> closure = closure_.find(state);
      sizes[state] = static_cast<Index>(closure.size());
      std::int64_t copies = 0;
      for (const State reached : closure.subspan(1)) copies += leaving[reached];
      std::int64_t size_as_tree = 1;
      for (const Arc& arc : epsilons) size_as_tree += sizes[arc.destination];
      const bool is_tree = size_as_tree == sizes[state] &&
                           silent_.components.is_cyclic[silent_.components.of_state[state]] == 0;
      const bool is_cheaper = entering[state] * std::ssize(epsilons) < copies;
      extends_[state] = state != 0 && is_tree && is_cheaper ? 1 : 0;
    }
    // A state stays if some arc of the result leads to it, and it has arcs of its own.
    entering[0] = 1;
    for (const State state : order) {
      if (extends_[state] == 0 || entering[state] == 0) continue;
      for (const Arc& arc : silent_.graph.arcs_of(state)) entering[arc.destination] = 1;
    }
    for (State state = 0, count = 0; state < graph_.num_states; ++state) {
      if (entering[state] > 0 && (extends_[state] == 0 || leaving[state] > 0)) {
        numbers_[state] = count++;
      }
    }
  }

  /// Each follows `path_`, which scores `before`.
  void copy_real_arcs(State state, double before) {
    const std::int64_t depth = path_.size();
    for (std::int64_t index = graph_.begin(state); index < graph_.end(state); ++index) {
      if (!is_real(graph_.arcs[index])) continue;
      for (pending_.push_back({index, depth, before}); !pending_.empty();) {
        const Pending next = pending_.back();
        pending_.pop_back();
        take(next, graph_.arcs[index].label);
      }
    }
  }

  void take(const Pending& step, Label label) {
    const State end = graph_.arcs[step.arc].destination;
    const double score = step.score + graph_.arcs[step.arc].score;
    path_.resize(step.depth);
    path_.push_back(step.arc);
    if (numbers_[end] != kNoState) {
      Buffer<Index>& map = writer_.column(1);
      for (const std::int64_t arc : path_)
        map.push_back(static_cast<Index>(graph_.first_arc + arc));
      writer_.add(numbers_[end], label, static_cast<float>(score), map.size());
    }
    if (extends_[end] == 0) return;
    for (std::int64_t arc = silent_.graph.end(end) - 1; arc >= silent_.graph.begin(end); --arc) {
      pending_.push_back({silent_.draft.origins.of(arc)[0], path_.size(), score});
    }
  }

  const Graph graph_;
  const Buffer<std::uint8_t>& is_useful_;
  Writer& writer_;
  const Task& task_;
  SilentArcs silent_;
  EpsilonClosure closure_;
  Buffer<std::uint8_t> extends_;  ///< whether a state's epsilons join the arcs that come in
  Buffer<State> numbers_;
  Buffer<std::int64_t> path_;
  Buffer<Pending> pending_;
};

}  // namespace

Made bypass_epsilons(const Fsa& a, const Task& task) {
  check_scores(a, task);
  Writer writer(task, 2);
  writer.column(0).push_back(0);
  for_graphs(a, [&](const Graph& graph) {
    const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
    if (!graph.is_empty() && is_useful[0] != 0) EpsilonBypass(graph, is_useful, writer, task).run();
    writer.end_automaton();
  });
  return std::move(writer).finish(a.is_batch());
}

}  // namespace pathsum::detail::k2
