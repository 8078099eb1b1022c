// One step of determinization: from a subset of states to the subset that each label leads to.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fsa/input_epsilons.h"
#include "fsa/subset.h"

namespace pathsum::detail {

/// An arc between subsets. That of kFinal leads to the last state alone.
struct Step {
  Label label;
  LabelString output;
  double score;
  std::int64_t begin;  ///< the destination's bounds, among the members of all the steps
  std::int64_t end;
};

class SubsetStepper {
 public:
  /// The graph must be trim.
  SubsetStepper(const Graph& graph, Semiring semiring, const Task& task);

  const Graph& graph() const { return graph_; }
  const LabelStrings& strings() const { return strings_; }
  /// How many arcs it has looked at in all.
  std::int64_t work() const { return work_; }

  /// By label, with kFinal last. They last until the next call. May throw a Clash.
  /// `queue_end`, if the subset lies in a queue of those to come, lets their arcs be fetched ahead.
  std::span<const Step> steps_from(Subset subset, std::optional<Label> only_label = {},
                                   const Member* queue_end = nullptr);
  Subset destination(const Step& step) const {
    return {members_.data() + step.begin, members_.data() + step.end};
  }
  /// The last call's subset, and all that its epsilons lead to, in no order.
  Subset closure() const { return closure_; }

  /// Replaces a subset by the one that a label leads to, which there must be. Returns the output.
  LabelString follow(Buffer<Member>& subset, Label label);

 private:
  struct Move {
    std::uint64_t key;  ///< the label and then the destination
    LabelString delayed;
    double score;
  };

  void prefetch_beyond(const Member* member, const Member* end) const;
  void add_step(Label label, std::int64_t begin);

  const Graph graph_;
  const Semiring semiring_;
  const Task& task_;
  LabelStrings strings_;
  std::optional<InputEpsilons> epsilons_;  ///< if there are any
  std::int64_t work_ = 0;
  Subset closure_;
  Buffer<Move> moves_;
  Buffer<Member> members_;
  Buffer<Step> steps_;
};

}  // namespace pathsum::detail
