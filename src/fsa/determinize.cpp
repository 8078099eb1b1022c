#include "fsa/determinize.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "fsa/connect.h"
#include "fsa/determinize_errors.h"
#include "fsa/label_order.h"
#include "fsa/operation.h"
#include "fsa/sorting.h"
#include "fsa/subset_tree.h"
#include "pathsum/optimize.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kWaiting = "the arcs of a subset of states";

class Determinizer {
 public:
  /// The graph must be trim, and not empty.
  Determinizer(const Graph& graph, Semiring semiring, const LabelNames& names, const Task& task,
               Tracing tracing)
      : graph_(graph),
        names_(names),
        task_(task),
        stepper_(graph, semiring, task),
        subsets_(graph, task),
        waiting_(task.budget(), kWaiting),
        waiting_members_(task.buffer<Member>(kWaiting)),
        draft_(task, graph.is_transducer, graph.epsilon, tracing) {}

  Draft run() && {
    for (State id = 0; id < subsets_.size(); ++id) {
      const Member first = subsets_[id][0];
      if (SubsetTree::is_link(first) || first.state == graph_.final_state()) {
        add_waiting_arcs();
        add_only_arc(id, first);
      } else {
        expand(id);
        check_for_drift(id);
      }
      if (waiting_.size() >= kMostWaiting || id + 1 == subsets_.size()) add_waiting_arcs();
    }
    draft_.finish(subsets_.size(), task_);
    return std::move(draft_);
  }

 private:
  /// Arcs wait in groups, while the places where their destinations will be looked up are fetched.
  static constexpr std::int64_t kMostWaiting = 32;

  struct WaitingArc {
    State source;
    Step step;  ///< its bounds are in `waiting_members_`
    SubsetHashes hashes;
  };

  void add_only_arc(State source, const Member& member) {
    if (SubsetTree::is_link(member)) {
      draft_.add({source, SubsetTree::next_of_link(member), graph_.epsilon, 0}, member.delayed);
    } else {
      draft_.add_final(source, 0);
    }
    draft_.origins.add(kNoArc);
  }

  std::span<const Step> steps_from(State id) {
    try {
      return stepper_.steps_from(subsets_[id], {}, subsets_.members().end());
    } catch (const Clash& clash) {
      Buffer<Label> input = subsets_.input_between(0, id);
      input.push_back(clash.label);
      fail_to_be_functional(stepper_, input, names_, task_);
    }
  }

  void expand(State id) {
    const std::span<const Step> steps = steps_from(id);
    // An end that still owes outputs becomes an epsilon arc, which goes before the others.
    const bool ends_by_epsilon =
        steps.back().label == kFinal && steps.back().output != kEmptyString;
    if (draft_.origins.is_kept()) trace_steps(ends_by_epsilon ? graph_.epsilon : kFinal);
    if (ends_by_epsilon) add_to_waiting(id, steps.back());
    for (const Step& step : steps.first(steps.size() - (ends_by_epsilon ? 1 : 0))) {
      add_to_waiting(id, step);
    }
  }

  PATHSUM_INLINE void add_to_waiting(State source, Step step) {
    const Subset destination = stepper_.destination(step);
    step.begin = waiting_members_.size();
    waiting_members_.append(destination);
    step.end = waiting_members_.size();
    waiting_.push_back({source, step, SubsetHashes(destination)});
    subsets_.prefetch(destination, waiting_.back().hashes);
  }

  void add_waiting_arcs() {
    for (const WaitingArc& arc : waiting_) {
      add_arc(arc.source, arc.step, arc.hashes);
      task_.advance(10);
    }
    waiting_.clear();
    waiting_members_.clear();
  }

  /// The first output goes on the arc, and any others on a chain of links after it.
  void add_arc(State source, const Step& step, const SubsetHashes& hashes) {
    const auto score = static_cast<float>(step.score);
    if (step.label == kFinal && step.output == kEmptyString) {
      draft_.add_final(source, score);
      return;
    }
    const Subset destination(waiting_members_.begin() + step.begin,
                             waiting_members_.begin() + step.end);
    State next = subsets_.id_of(destination, hashes, source, step.label);
    const LabelStrings& strings = stepper_.strings();
    LabelString output = step.output;
    for (; strings.length(output) > 1; output = strings.without_last(output)) {
      next = subsets_.link_to(next, strings.last(output));
      task_.advance(30);
    }
    draft_.add({source, next, step.label == kFinal ? graph_.epsilon : step.label, score},
               output == kEmptyString ? graph_.epsilon : output);
  }

  /// Adds the origins of the steps just taken: for each label, the arcs that have it.
  /// `end_label` is the one that the final arcs take in the result.
  void trace_steps(Label end_label) {
    auto arcs = task_.buffer<std::int64_t>("the arc map");
    for (const Member& member : stepper_.closure()) {
      for (std::int64_t arc = graph_.begin(member.state); arc < graph_.end(member.state); ++arc) {
        if (graph_.arcs[arc].label != graph_.epsilon) arcs.push_back(arc);
      }
    }
    const auto label_of = [&](std::int64_t arc) {
      const Label label = graph_.arcs[arc].label;
      return rank_of(label == kFinal ? end_label : label, graph_.epsilon);
    };
    stoppable_sort(arcs, task_, {},
                   [&](std::int64_t arc) { return std::pair(label_of(arc), arc); });
    for (const std::int64_t* begin = arcs.begin(); begin != arcs.end();) {
      const std::int64_t* end = std::ranges::upper_bound(begin, std::as_const(arcs).end(),
                                                         label_of(*begin), {}, label_of);
      draft_.origins.add_all({std::exchange(begin, end), end});
    }
  }

  /// Looks for a loop that ends at a subset, and tests it. Loops of any length are found in the
  /// end, and the tests take a bounded share of the time.
  void check_for_drift(State latest) {
    // A little more work may yet show a clash, which says more, so the first subsets are put off.
    if (latest < 1000 && stepper_.work() < 50'000) {
      put_off_end_ = latest;
      return;
    }
    if (stepper_.work() < next_check_) return;
    const auto lot = static_cast<std::int64_t>(hash_with(hash_with(0, latest), latest) >> 1);
    const State id = put_off_ < put_off_end_ && lot >> 62 != 0 ? put_off_++ : latest;
    // Looking twice as far back half as often costs little on average. Every distance gets its
    // turn, since a loop may pass through the same states more than once.
    const std::int64_t scale = std::int64_t{4}
                               << std::countr_zero(static_cast<std::uint32_t>(lot) | 1U << 28);
    const State ancestor = subsets_.earlier_visit(id, scale + (lot >> 32) % scale);
    if (ancestor == kNoState) return;

    const Buffer<Label> loop = subsets_.input_between(ancestor, id);
    const std::int64_t work_before = stepper_.work();
    std::int64_t labels_read = 0;
    try {
      const Drift drift = drift_round(stepper_, subsets_[id], loop, labels_read, task_);
      if (drift != Drift::none) {
        fail_to_settle(drift, subsets_.input_between(0, ancestor), loop, names_, task_);
      }
    } catch (const Clash&) {
      Buffer<Label> input = subsets_.input_between(0, id);
      for (std::int64_t at = 0; at < labels_read; ++at) input.push_back(loop[at % loop.size()]);
      fail_to_be_functional(stepper_, input, names_, task_);
    }
    // A fixed wait could fall into step with a loop, and so miss it every time.
    const std::int64_t cost = stepper_.work() - work_before;
    next_check_ = stepper_.work() + 2 * cost + (lot >> 24) % (8 * cost);
  }

  const Graph graph_;
  const LabelNames names_;
  const Task& task_;
  SubsetStepper stepper_;
  SubsetTree subsets_;
  Buffer<WaitingArc> waiting_;
  Buffer<Member> waiting_members_;
  Draft draft_;
  State put_off_ = 0;
  State put_off_end_ = 0;
  std::int64_t next_check_ = 0;  ///< in the stepper's work
};

State number_before_trimming(const Graph& graph, State trimmed_state, const Task& task) {
  const Buffer<std::uint8_t> is_useful = useful_states(graph, task);
  State state = -1;
  for (State useful = 0; useful <= trimmed_state; useful += is_useful[state]) ++state;
  return state;
}

}  // namespace

Draft determinize(const Graph& graph, Semiring semiring, const Task& task, Tracing tracing,
                  const Symbols& input_symbols, const Symbols& output_symbols) {
  const Trimmed trimmed(graph, task, tracing);
  if (trimmed.graph().is_empty()) return {task, graph.is_transducer, graph.epsilon, tracing};
  try {
    Draft result =
        Determinizer(trimmed.graph(), semiring, {input_symbols, output_symbols}, task, tracing)
            .run();
    trimmed.trace_back(result.origins, task);
    return result;
  } catch (const DivergentCycles& cycles) {
    fail_to_converge(task, semiring, number_before_trimming(graph, cycles.state, task),
                     "epsilon cycles");
  }
}

}  // namespace detail

Fsa determinize(const Fsa& a, const SemiringOptions& options, const Context& context) {
  using namespace detail;
  return transform(Call("determinize", context), a, Form::of(a, Tracing::many), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return determinize(graph, options.semiring, task, tracing, a.input_symbols(),
                                        a.output_symbols());
                   });
}

}  // namespace pathsum
