// Composing a batch a few members at a time, so that only those are ever held twice.
#include <algorithm>

#include "fsa/compose.h"
#include "fsa/k2/algorithms.h"

namespace pathsum::detail::k2 {
namespace {

void append_map(const Origins& origins, const Graph& operand, Buffer<Index>& map) {
  const std::span<const std::int64_t> arcs = origins.all();
  map.resize_uninitialised(map.size() + std::ssize(arcs));
  std::ranges::transform(arcs, map.end() - arcs.size(), [&](std::int64_t arc) {
    return arc == kNoArc ? kNoIndex : static_cast<Index>(operand.first_arc + arc);
  });
}

}  // namespace

Made compose_members(const Fsa& a, const Fsa& b, std::optional<Indexes> partners,
                     const Task& task) {
  const std::int64_t count = partners ? b.size() : paired_count(task.call(), a, b);
  for (std::int64_t member = 0; partners && member < count; ++member) {
    if (const Index partner = (*partners)[member]; partner < 0 || partner >= a.size()) {
      task.fail("b_to_a_map[", member, "] is ", partner, ", but a_fsas has ", a.size(),
                " automata");
    }
  }
  const auto first = [&](std::int64_t member) {
    return Graph::of(a.view(), partners ? (*partners)[member] : a.size() == 1 ? 0 : member);
  };
  const auto second = [&](std::int64_t member) {
    return Graph::of(b.view(), b.size() == 1 ? 0 : member);
  };
  SharedIndexes shared(task.budget(), a, b);
  Writer writer(task, 3);
  constexpr std::int64_t kMembersPerThread = 4;
  constexpr double kWorkPerArc = 20;
  const int threads = task.call().threads();
  const std::int64_t lot = threads == 1 ? 1 : kMembersPerThread * threads;
  for (std::int64_t begin = 0; begin < count; begin += lot) {
    std::vector<Draft> drafts(std::min(lot, count - begin));
    double work = 0;
    for (std::int64_t member = begin; member < begin + std::ssize(drafts); ++member) {
      work += kWorkPerArc * static_cast<double>(first(member).num_arcs + second(member).num_arcs);
    }
    for_each_member(
        task.budget(), std::ssize(drafts), false, work, [&](std::int64_t at, const Task& part) {
          drafts[at] = compose(first(begin + at), second(begin + at), shared, part, Tracing::one);
        });
    for (std::int64_t at = 0; at < std::ssize(drafts); ++at) {
      const Draft draft = std::move(drafts[at]);
      writer.add_automaton(draft.graph());
      append_map(draft.origins, first(begin + at), writer.column(0));
      append_map(draft.second_origins, second(begin + at), writer.column(1));
      writer.column(2).append(draft.outputs);
    }
  }
  return std::move(writer).finish(true);
}

}  // namespace pathsum::detail::k2
