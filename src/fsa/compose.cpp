// Composition, by a breadth-first search over the pairs of states that pair.h describes.
//
// The time is that of the walks plus the arcs made, and does not depend on states never reached.
#include "fsa/compose.h"

#include <array>
#include <optional>

#include "core/prefetch.h"
#include "fsa/arc_index.h"
#include "fsa/connect.h"
#include "fsa/gpu.h"
#include "fsa/operation.h"
#include "fsa/pair.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

/// One state's arcs, by their labels on the side that is matched.
template <Side kSide>
struct Fan {
  const Graph& graph;
  std::int64_t begin;
  std::int64_t end;
  const StateIndex* index = nullptr;

  Fan(const Graph& of, State state) : graph(of), begin(of.begin(state)), end(of.end(state)) {}

  std::int64_t size() const { return end - begin; }
  Label label(std::int64_t arc) const { return label_on(kSide, graph, arc); }

  /// It skips arcs of score -inf.
  template <class Action>
  PATHSUM_INLINE void for_each(Label wanted, Action action) const {
    const auto if_possible = [&](std::int64_t arc) {
      if (graph.arcs[arc].score != kImpossible) action(arc);
    };
    if (index != nullptr) {
      index->for_each(wanted, if_possible);
      return;
    }
    for (std::int64_t arc = begin; arc < end; ++arc) {
      if (label(arc) == wanted) if_possible(arc);
    }
  }
};

/// An operand's index, behind a cache that spares most visits the index's lock.
class Finder {
 public:
  Finder(const Graph& graph, ArcIndex& index) : graph_(graph), index_(index) {}

  /// Null for a state whose few arcs are quicker to scan.
  PATHSUM_INLINE const StateIndex* of(State state, const Task& task) {
    if (graph_.end(state) - graph_.begin(state) <= kMostScanned) return nullptr;
    const StateIndex*& recent = recent_[static_cast<std::size_t>(state) % recent_.size()];
    if (recent == nullptr || recent->state() != state) recent = &index_.of(graph_, state, task);
    return recent;
  }

 private:
  static constexpr std::int64_t kMostScanned = 12;

  const Graph& graph_;
  ArcIndex& index_;
  std::array<const StateIndex*, 1024> recent_{};
};

class Composer {
 public:
  Composer(const Graph& a, ArcIndex& a_index, const Graph& b, ArcIndex& b_index, Draft& result,
           const Task& task)
      : a_(a),
        b_(b),
        a_finder_(a, a_index),
        b_finder_(b, b_index),
        result_(result),
        task_(task),
        pairs_(task.budget(), kPairs),
        numbers_(task.budget(), kPairs) {}

  /// Adds the arcs, and returns the number of states before the last.
  std::int64_t run() {
    number_of({0, 0});
    for (source_ = 0; source_ < pairs_.size(); ++source_) {
      prefetch_ahead();
      expand(pairs_[source_]);
      if (source_ + 1 == pairs_.size()) resolve_pending();
    }
    return pairs_.size();
  }

 private:
  /// An arc whose destination has no number yet. Waiting lets the table's cache misses overlap.
  struct Pending {
    std::int64_t arc;
    Pair destination;
  };

  PATHSUM_INLINE void prefetch_ahead() const {
    constexpr std::int64_t kAhead = 8;
    if (source_ + 2 * kAhead >= pairs_.size()) return;
    const Pair far = pairs_[source_ + 2 * kAhead];
    prefetch(a_.offsets + far.first());
    prefetch(b_.offsets + far.second());
    const Pair near = pairs_[source_ + kAhead];
    prefetch(a_.arcs + a_.begin(near.first()));
    if (a_.is_transducer) prefetch(a_.outputs + a_.begin(near.first()));
    prefetch(b_.arcs + b_.begin(near.second()));
  }

  void expand(Pair pair) {
    const Label epsilon = a_.epsilon;
    Fan<Side::output> first(a_, pair.first());
    Fan<Side::input> second(b_, pair.second());
    const bool walks_first = first_is_walked(first.size(), second.size());
    if (!walks_first) first.index = a_finder_.of(pair.first(), task_);

    std::int64_t first_epsilons = 0;
    first.for_each(epsilon, [&](std::int64_t arc) {
      ++first_epsilons;
      if (pair.is_first_held()) return;
      const Arc& taken = a_.arcs[arc];
      add(pair.after_first_alone(taken.destination), taken.label, epsilon, taken.score, arc,
          kNoArc);
    });
    task_.advance(20 + first_epsilons);
    if (!second_may_move(first.size(), first_epsilons)) return;

    if (walks_first) second.index = b_finder_.of(pair.second(), task_);
    second.for_each(epsilon, [&](std::int64_t arc) {
      const Arc& taken = b_.arcs[arc];
      const Pair next = pair.after_second_alone(taken.destination, first_epsilons > 0);
      add(next, epsilon, b_.output(arc), taken.score, kNoArc, arc);
    });
    if (walks_first) {
      match(first, second, [&](std::int64_t in_a, std::int64_t in_b) { add_match(in_a, in_b); });
    } else {
      match(second, first, [&](std::int64_t in_b, std::int64_t in_a) { add_match(in_a, in_b); });
    }
  }

  template <class Walked, class Searched, class Action>
  PATHSUM_INLINE void match(const Walked& walked, const Searched& searched, Action action) const {
    for (std::int64_t arc = walked.begin; arc < walked.end; ++arc) {
      const Label label = walked.label(arc);
      if (label == a_.epsilon || walked.graph.arcs[arc].score == kImpossible) continue;
      searched.for_each(label, [&](std::int64_t other) { action(arc, other); });
    }
    task_.advance(5 * walked.size());
  }

  PATHSUM_INLINE void add_match(std::int64_t in_a, std::int64_t in_b) {
    const Arc& first = a_.arcs[in_a];
    const Arc& second = b_.arcs[in_b];
    add({first.destination, second.destination}, first.label, b_.output(in_b),
        first.score + second.score, in_a, in_b);
  }

  PATHSUM_INLINE void add(Pair destination, Label label, Label output, float score,
                          std::int64_t in_a, std::int64_t in_b) {
    result_.add({source_, kNoState, label, score}, output);
    result_.origins.add(in_a);
    result_.second_origins.add(in_b);
    task_.advance(20);
    if (label == kFinal) return;
    numbers_.prefetch(destination.hash());
    pending_[pending_count_++] = {result_.arcs.size() - 1, destination};
    if (pending_count_ == pending_.size()) resolve_pending();
  }

  void resolve_pending() {
    for (const Pending& each : std::span(pending_).first(std::exchange(pending_count_, 0))) {
      result_.arcs[each.arc].destination = number_of(each.destination);
    }
  }

  PATHSUM_INLINE State number_of(Pair pair) {
    const State next = next_state(pairs_.size(), task_);
    const State number =
        numbers_.find_or_add(pair.hash(), next, [&](State known) { return pairs_[known] == pair; });
    if (number == next) pairs_.push_back(pair);
    return number;
  }

  const Graph a_;
  const Graph b_;
  Finder a_finder_;
  Finder b_finder_;
  Draft& result_;
  const Task& task_;
  Buffer<Pair> pairs_;
  HashIndex numbers_;
  State source_ = 0;
  std::array<Pending, 64> pending_{};
  std::size_t pending_count_ = 0;
};

}  // namespace

Draft compose(const Graph& a, const Graph& b, SharedIndexes& shared, const Task& task,
              Tracing tracing) {
  Draft result(task, a.is_transducer || b.is_transducer, a.epsilon, tracing, tracing);
  if (a.is_empty() || b.is_empty()) return result;
  // A small result would otherwise spend much of its time growing.
  constexpr std::int64_t kFirstArcs = 64;
  result.reserve(kFirstArcs);
  const std::int64_t states = [&] {
    std::optional<ArcIndex> of_a;
    std::optional<ArcIndex> of_b;
    return Composer(a, shared.of_a ? *shared.of_a : of_a.emplace(task.budget(), Side::output), b,
                    shared.of_b ? *shared.of_b : of_b.emplace(task.budget(), Side::input), result,
                    task)
        .run();
  }();
  result.finish(states, task);
  trim(result, task);
  return result;
}

namespace {

Fsa compose_batches(const Call& call, const Fsa& a, const Fsa& b, ArcMaps* arc_maps) {
  const Symbols matched = merged_symbols(call, a.output_symbols(), b.input_symbols(),
                                         "the first's outputs and the second's inputs");
  const Form form{.is_transducer = a.is_transducer() || b.is_transducer(),
                  .input_symbols = a.is_transducer() ? a.input_symbols() : matched,
                  .output_symbols = b.is_transducer() ? b.output_symbols() : matched};
  const auto on_gpu = [&] { return gpu::automata::compose(call, a, b, arc_maps); };
  if (auto result = made_on_gpu(a, form, on_gpu)) return *result;
  Budget budget(call);
  SharedIndexes shared(budget, a, b);
  const auto algorithm = [&](const Graph& first, const Graph& second, const Task& task,
                             Tracing tracing) {
    return compose(first, second, shared, task, tracing);
  };
  return combine(call, a, b, form, arc_maps, algorithm, &budget);
}

}  // namespace

Draft compose(const Graph& a, const Graph& b, const Task& task, Tracing tracing) {
  SharedIndexes none;
  return compose(a, b, none, task, tracing);
}

}  // namespace detail

Fsa compose(const Fsa& a, const Fsa& b, const ArcMapOptions& options, const Context& context) {
  return detail::compose_batches(detail::Call("compose", context), a, b, options.arc_maps);
}

Fsa intersect(const Fsa& a, const Fsa& b, const ArcMapOptions& options, const Context& context) {
  const detail::Call call("intersect", context);
  if (a.is_transducer() || b.is_transducer()) {
    call.fail("the ", a.is_transducer() ? "first" : "second",
              " operand is a transducer, but must be an acceptor; use compose, or project it");
  }
  return detail::compose_batches(call, a, b, options.arc_maps);
}

}  // namespace pathsum
