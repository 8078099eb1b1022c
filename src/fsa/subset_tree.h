// The subsets found so far, numbered in that order, with the input that first led to each.
#pragma once

#include <cstdint>

#include "core/hash_index.h"
#include "fsa/subset.h"

namespace pathsum::detail {

class SubsetTree {
 public:
  /// It starts with the subset of state 0.
  SubsetTree(const Graph& graph, const Task& task);

  State size() const { return static_cast<State>(nodes_.size()); }
  /// Valid until another is added.
  Subset operator[](State id) const {
    return {members_.data() + starts_[id], members_.data() + starts_[id + 1]};
  }
  /// Those of every subset, in order.
  const Buffer<Member>& members() const { return members_; }

  /// Where `id_of` will look.
  void prefetch(Subset subset, const SubsetHashes& hashes) const {
    if (subset.size() == 1) {
      detail::prefetch(&singletons_[subset[0].state]);
    } else {
      index_.prefetch(hashes.of_all);
    }
  }

  /// Adds the subset if it is new. A single member must owe nothing.
  State id_of(Subset subset, const SubsetHashes& hashes, State parent, Label label) {
    const State next = next_state(size(), task_);
    State id = kNoState;
    if (subset.size() == 1 && !is_link(subset[0])) {
      State& known = singletons_[subset[0].state];
      id = known = known == kNoState ? next : known;
    } else {
      id = index_.find_or_add(hashes.of_all, next,
                              [&](State known) { return are_equal((*this)[known], subset); });
    }
    if (id == next) {
      members_.append(subset);
      starts_.push_back(members_.size());
      nodes_.push_back({parent, label, subset.size() == 1 ? 0 : fingerprint(hashes)});
    }
    return id;
  }

  /// A link stands for a state of the result whose one arc writes `output` and goes to `next`.
  State link_to(State next, Label output) {
    const Member link{~next, output, 0};
    return id_of({&link, 1}, SubsetHashes({&link, 1}), kNoState, kEpsilon);
  }
  static bool is_link(const Member& member) { return member.state < 0; }
  static State next_of_link(const Member& link) { return ~link.state; }

  /// An ancestor with the same several states, the furthest within `reach` arcs, or kNoState. Paths
  /// that have met in one state have no drift left, so it looks no further back than that.
  State earlier_visit(State id, std::int64_t reach) const;

  /// The labels on the way from an ancestor.
  Buffer<Label> input_between(State ancestor, State id) const;

 private:
  struct Node {
    State parent;
    Label label;
    std::uint32_t states_hash;  ///< 0 for a single state
  };

  static std::uint32_t fingerprint(const SubsetHashes& hashes) {
    return static_cast<std::uint32_t>(hashes.of_states) | 1U;
  }

  const Task& task_;
  Buffer<Member> members_;
  Buffer<std::int64_t> starts_;
  Buffer<Node> nodes_;
  Buffer<State> singletons_;  ///< for each state of the graph
  HashIndex index_;           ///< of the other subsets
};

}  // namespace pathsum::detail
