// Epsilon removal. Each state that a real arc leads to takes the real arcs of its whole closure.
//
// The time is that of the closures plus the arcs that they hold, which can be states * arcs. Arcs
// that could merge are found once, beforehand, so copying one needs no hashing.
#include <optional>

#include "core/hash_index.h"
#include "fsa/connect.h"
#include "fsa/epsilon_closure.h"
#include "fsa/operation.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kRemoval = "the work of removing epsilons";

class EpsilonRemover {
 public:
  EpsilonRemover(const Graph& graph, const Buffer<std::uint8_t>& is_useful, Semiring semiring,
                 const Task& task, Tracing tracing)
      : graph_(graph),
        semiring_(semiring),
        task_(task),
        silent_(graph, is_useful, task),
        closure_(silent_, semiring, task),
        new_states_(task.budget(), kRemoval, graph.num_states, kNoState),
        kinds_(task.budget(), kRemoval, graph.num_arcs, kNoKind),
        merged_(task.budget(), kRemoval),
        origins_(task.budget(), kRemoval),
        draft_(task, graph.is_transducer, graph.epsilon, tracing) {
    if (draft_.origins.is_kept() && semiring == Semiring::log) {
      best_closure_.emplace(silent_, Semiring::tropical, task);
    }
    classify_real_arcs(is_useful);
  }

  Draft run() && {
    State count = 0;
    for (State& state : new_states_) {
      if (state != kNoState) state = count++;
    }
    for (State state = 0; state < graph_.final_state(); ++state) {
      if (new_states_[state] == kNoState) continue;
      merge_arcs_from(state);
      add_merged_arcs(new_states_[state]);
    }
    draft_.finish(new_states_.back(), task_);
    return std::move(draft_);
  }

 private:
  static constexpr std::int32_t kNoKind = -1;

  /// Arcs of one kind, as one state reaches them.
  struct Merged {
    double score;
    double best_score;
    std::int64_t best_arc;
  };

  /// Gives one kind to arcs with the same labels and destination, and marks the states that stay.
  void classify_real_arcs(const Buffer<std::uint8_t>& is_useful) {
    HashIndex table(task_.budget(), kRemoval);
    auto examples = task_.buffer<std::int64_t>(kRemoval);
    new_states_[0] = 0;
    for (std::int64_t index = 0; index < graph_.num_arcs; ++index) {
      const Arc& arc = graph_.arcs[index];
      if (is_silent(graph_, index) || arc.score == kImpossible) continue;
      if (is_useful[arc.source] == 0 || is_useful[arc.destination] == 0) continue;
      const Label output = graph_.output(index);
      const std::uint64_t hash =
          hash_with(hash_with(hash_with(0, arc.destination), arc.label), output);
      const auto is_alike = [&](std::int32_t kind) {
        const Arc& other = graph_.arcs[examples[kind]];
        return other.destination == arc.destination && other.label == arc.label &&
               graph_.output(examples[kind]) == output;
      };
      if (examples.size() == kMostStates) {
        task_.fail<LimitError>("there can be at most ", kMostStates, " different arcs");
      }
      kinds_[index] = table.find_or_add(hash, static_cast<std::int32_t>(examples.size()), is_alike);
      if (kinds_[index] == examples.size()) examples.push_back(index);
      new_states_[arc.destination] = 0;
      task_.advance(30);
    }
    slots_ = task_.buffer<std::int32_t>(kRemoval, examples.size(), kNoKind);
  }

  const EpsilonClosure& best_closure() const { return best_closure_ ? *best_closure_ : closure_; }

  void merge_arcs_from(State source) {
    merged_.clear();
    const std::span<const State> states = closure_.find(source);
    if (best_closure_) best_closure_->find(source);
    for (const State state : states) {
      const double reaching = closure_.score(state);
      const double best_reaching = best_closure().score(state);
      for (std::int64_t arc = graph_.begin(state); arc < graph_.end(state); ++arc) {
        if (kinds_[arc] == kNoKind) continue;
        const double score = graph_.arcs[arc].score;
        std::int32_t& slot = slots_[kinds_[arc]];
        if (slot == kNoKind) {
          slot = static_cast<std::int32_t>(merged_.size());
          merged_.push_back({reaching + score, best_reaching + score, arc});
          continue;
        }
        Merged& merged = merged_[slot];
        merged.score = plus(semiring_, merged.score, reaching + score);
        if (best_reaching + score > merged.best_score) {
          merged = {merged.score, best_reaching + score, arc};
        }
      }
      task_.advance(10 * std::ssize(graph_.arcs_of(state)));
    }
  }

  void add_merged_arcs(State source) {
    for (const Merged& merged : merged_) {
      const Arc& arc = graph_.arcs[merged.best_arc];
      slots_[kinds_[merged.best_arc]] = kNoKind;
      draft_.add(
          {source, new_states_[arc.destination], arc.label, static_cast<float>(merged.score)},
          graph_.output(merged.best_arc));
      if (!draft_.origins.is_kept()) continue;
      origins_.clear();
      best_closure().append_best_path(arc.source, origins_);
      origins_.push_back(merged.best_arc);
      draft_.origins.add_all(origins_);
    }
  }

  const Graph& graph_;
  Semiring semiring_;
  const Task& task_;
  SilentArcs silent_;
  EpsilonClosure closure_;
  std::optional<EpsilonClosure> best_closure_;  ///< for the arc map, if `closure_` is not tropical
  Buffer<State> new_states_;
  Buffer<std::int32_t> kinds_;  ///< for each arc; kNoKind if it goes
  Buffer<std::int32_t> slots_;  ///< for each kind, its place in `merged_`
  Buffer<Merged> merged_;
  Buffer<std::int64_t> origins_;
  Draft draft_;
};

}  // namespace
}  // namespace detail

Fsa remove_epsilon(const Fsa& a, const SemiringOptions& options, const Context& context) {
  using namespace detail;
  const auto remove = [&](const Graph& graph, const Task& task, Tracing tracing) {
    const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
    if (graph.is_empty() || is_useful[0] == 0) {
      return Draft(task, graph.is_transducer, graph.epsilon, tracing);
    }
    return EpsilonRemover(graph, is_useful, options.semiring, task, tracing).run();
  };
  return transform(Call("remove_epsilon", context), a, Form::of(a, Tracing::many), options.arc_maps,
                   remove);
}

}  // namespace pathsum
