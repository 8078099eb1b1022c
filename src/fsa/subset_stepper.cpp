#include "fsa/subset_stepper.h"

#include <algorithm>

#include "fsa/label_order.h"
#include "fsa/sorting.h"

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "the arcs of a subset of states";

std::uint64_t key_of(std::uint32_t rank, State state) {
  return std::uint64_t{rank} << 32 | static_cast<std::uint32_t>(state);
}
Label label_in(std::uint64_t key) { return label_of_rank(static_cast<std::uint32_t>(key >> 32)); }

}  // namespace

SubsetStepper::SubsetStepper(const Graph& graph, Semiring semiring, const Task& task)
    : graph_(graph),
      semiring_(semiring),
      task_(task),
      strings_(task),
      moves_(task.buffer<Move>(kWhat)),
      members_(task.buffer<Member>(kWhat)),
      steps_(task.buffer<Step>(kWhat)) {
  const std::span arcs(graph.arcs, graph.num_arcs);
  if (std::ranges::find(arcs, graph.epsilon, &Arc::label) != arcs.end()) {
    epsilons_.emplace(graph, semiring, strings_, task);
  }
}

/// A queue may hold markers, whose states are negative.
PATHSUM_INLINE void SubsetStepper::prefetch_beyond(const Member* member, const Member* end) const {
  constexpr std::int64_t kAhead = 16;
  if (end - member <= 2 * kAhead) return;
  prefetch(graph_.offsets + std::max(member[2 * kAhead].state, 0));
  const std::int64_t arc = graph_.begin(std::max(member[kAhead].state, 0));
  prefetch(graph_.arcs + arc);
  if (graph_.is_transducer) prefetch(graph_.outputs + arc);
}

/// Makes a step of the members from `begin` on, taking from them what they have in common.
PATHSUM_INLINE void SubsetStepper::add_step(Label label, std::int64_t begin) {
  const std::span members(members_.begin() + begin, members_.end());
  LabelString output = members[0].delayed;
  double score = members[0].residual;
  for (const Member& member : members.subspan(1)) {
    if (output != kEmptyString) output = strings_.common_prefix(output, member.delayed);
    score = plus(semiring_, score, member.residual);
  }
  for (Member& member : members) {
    member.residual -= score;
    if (member.delayed == output) {
      member.delayed = kEmptyString;
    } else if (output != kEmptyString) {
      member.delayed = strings_.without_prefix(member.delayed, output);
    }
  }
  steps_.push_back({label, output, score, begin, members_.size()});
}

std::span<const Step> SubsetStepper::steps_from(Subset subset, std::optional<Label> only_label,
                                                const Member* queue_end) {
  closure_ = epsilons_ ? epsilons_->closure_of(subset) : subset;
  if (epsilons_ || queue_end == nullptr) queue_end = closure_.data() + closure_.size();

  moves_.clear();
  for (const Member& from : closure_) {
    prefetch_beyond(&from, queue_end);
    const std::int64_t begin = graph_.begin(from.state);
    const std::int64_t end = graph_.end(from.state);
    for (std::int64_t arc = begin; arc < end; ++arc) {
      const Label label = graph_.arcs[arc].label;
      if (label == graph_.epsilon || (only_label && label != *only_label)) continue;
      Member to = moved(from, graph_, arc, strings_);
      if (epsilons_) to = epsilons_->past_chain(to);
      moves_.push_back({key_of(rank_of(label, graph_.epsilon), to.state), to.delayed, to.residual});
    }
    work_ += end - begin;
    task_.advance(40 * (end - begin));
  }
  stoppable_sort(moves_, task_, {}, &Move::key);

  members_.clear();
  steps_.clear();
  for (std::int64_t at = 0; at < moves_.size();) {
    const Label label = label_in(moves_[at].key);
    const std::int64_t begin = members_.size();
    for (; at < moves_.size() && label_in(moves_[at].key) == label; ++at) {
      const Member member{static_cast<State>(moves_[at].key), moves_[at].delayed, moves_[at].score};
      if (members_.size() > begin && members_.back().state == member.state) {
        merge(members_.back(), member, label, semiring_);
      } else {
        members_.push_back(member);
      }
    }
    add_step(label, begin);
  }
  return steps_;
}

LabelString SubsetStepper::follow(Buffer<Member>& subset, Label label) {
  const Step step = steps_from(subset, label).front();
  subset.clear();
  subset.append(destination(step));
  return step.output;
}

}  // namespace pathsum::detail
