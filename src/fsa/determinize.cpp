#include "fsa/determinize.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "fsa/connect.h"
#include "fsa/determinize_errors.h"
#include "fsa/operation.h"
#include "fsa/subset_tree.h"
#include "pathsum/optimize.h"

namespace pathsum {
namespace detail {
namespace {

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
        hashes_(task.buffer<SubsetHashes>("the arcs of a subset of states", 0, SubsetHashes({}))),
        draft_(task, graph.is_transducer, graph.epsilon, tracing) {}

  Draft run() && {
    for (State id = 0; id < subsets_.size(); ++id) {
      const Subset subset = subsets_[id];
      prefetch_beyond(subset);
      if (SubsetTree::is_link(subset)) {
        draft_.add({id, SubsetTree::next_of_link(subset), graph_.epsilon, 0}, subset[0].delayed);
        draft_.origins.add(kNoArc);
      } else if (subset[0].state == graph_.final_state()) {
        draft_.add_final(id, 0);
        draft_.origins.add(kNoArc);
      } else {
        expand(id);
        check_for_drift(id);
      }
    }
    draft_.finish(subsets_.size(), task_);
    return std::move(draft_);
  }

 private:
  /// Subsets are expanded in the order of their members, so the states that come next are known.
  void prefetch_beyond(Subset subset) const {
    constexpr std::int64_t kAhead = 16;
    if (subsets_.members().end() - subset.data() < std::ssize(subset) + 2 * kAhead) return;
    for (const Member& member : subset) {
      const State far = std::max((&member)[2 * kAhead].state, 0);
      const std::int64_t near_arc = graph_.begin(std::max((&member)[kAhead].state, 0));
      __builtin_prefetch(graph_.offsets + far);
      __builtin_prefetch(graph_.arcs + near_arc);
      if (graph_.is_transducer) __builtin_prefetch(graph_.outputs + near_arc);
    }
  }

  std::span<const Step> steps_from(State id) {
    try {
      return stepper_.steps_from(subsets_[id]);
    } catch (const Clash& clash) {
      Buffer<Label> input = subsets_.input_between(0, id);
      input.push_back(clash.label);
      fail_to_be_functional(stepper_, input, names_, task_);
    }
  }

  void expand(State id) {
    const std::span<const Step> steps = steps_from(id);
    if (draft_.origins.is_kept()) trace_steps();
    hashes_.clear();
    for (const Step& step : steps) {
      hashes_.push_back(SubsetHashes(stepper_.destination(step)));
      subsets_.prefetch(stepper_.destination(step), hashes_.back());
    }
    for (std::int64_t at = 0; at < std::ssize(steps); ++at) add_arc(id, steps[at], hashes_[at]);
  }

  /// The first output goes on the arc, and any others on a chain of links after it.
  void add_arc(State source, const Step& step, const SubsetHashes& hashes) {
    const auto score = static_cast<float>(step.score);
    if (step.label == kFinal && step.output == kEmptyString) {
      draft_.add_final(source, score);
      return;
    }
    State next = subsets_.id_of(stepper_.destination(step), hashes, source, step.label);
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
  void trace_steps() {
    auto arcs = task_.buffer<std::int64_t>("the arc map");
    for (const Member& member : stepper_.closure()) {
      for (std::int64_t arc = graph_.begin(member.state); arc < graph_.end(member.state); ++arc) {
        if (graph_.arcs[arc].label != graph_.epsilon) arcs.push_back(arc);
      }
    }
    const auto label_of = [&](std::int64_t arc) { return graph_.arcs[arc].label; };
    std::ranges::sort(arcs, {}, [&](std::int64_t arc) { return std::pair(label_of(arc), arc); });
    for (const std::int64_t* begin = arcs.begin(); begin != arcs.end();) {
      const std::int64_t* end = std::ranges::upper_bound(begin, std::as_const(arcs).end(),
                                                         label_of(*begin), {}, label_of);
      draft_.origins.add_all({std::exchange(begin, end), end});
    }
  }

  /// Looks for a loop that ends at this subset, and tests it. Loops of any length are found in the
  /// end, and the tests take a bounded share of the time.
  void check_for_drift(State id) {
    // A small transducer may yet show a clash, which says more.
    constexpr State kFirstChecked = 1024;
    if (id < kFirstChecked || 5 * checking_work_ > stepper_.work()) return;
    const std::uint64_t lot = hash_with(hash_with(0, id), id) | std::uint64_t{1} << 32;
    const State ancestor = subsets_.earlier_visit(id, std::int64_t{2} << std::countr_zero(lot));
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
    checking_work_ += stepper_.work() - work_before;
  }

  const Graph graph_;
  const LabelNames names_;
  const Task& task_;
  SubsetStepper stepper_;
  SubsetTree subsets_;
  Buffer<SubsetHashes> hashes_;
  Draft draft_;
  std::int64_t checking_work_ = 0;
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
