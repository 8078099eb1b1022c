#include "fsa/subset_tree.h"

#include <algorithm>

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "the subsets of states, which can be exponentially many,";

}  // namespace

SubsetTree::SubsetTree(const Graph& graph, const Task& task)
    : task_(task),
      members_(task.buffer<Member>(kWhat)),
      starts_(task.buffer<std::int64_t>(kWhat, 1)),
      nodes_(task.buffer<Node>(kWhat)),
      singletons_(task.buffer<State>(kWhat, graph.num_states, kNoState)),
      index_(task.budget(), kWhat) {
  const Subset start(&kStartMember, 1);
  id_of(start, SubsetHashes(start), kNoState, kEpsilon);
}

State SubsetTree::earlier_visit(State id, std::int64_t reach) const {
  State found = kNoState;
  for (State at = id; reach > 0 && nodes_[at].states_hash != 0; --reach) {
    at = nodes_[at].parent;
    if (nodes_[at].states_hash == nodes_[id].states_hash) found = at;
    task_.advance(2);
  }
  return found != kNoState && have_same_states((*this)[found], (*this)[id]) ? found : kNoState;
}

Buffer<Label> SubsetTree::input_between(State ancestor, State id) const {
  auto labels = task_.buffer<Label>(kWhat);
  for (; id != ancestor; id = nodes_[id].parent) labels.push_back(nodes_[id].label);
  std::ranges::reverse(labels);
  return labels;
}

}  // namespace pathsum::detail
