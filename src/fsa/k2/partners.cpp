// Intersecting each member of a batch with a member of another, which is never copied for it.
#include "fsa/compose.h"
#include "fsa/k2/algorithms.h"

namespace pathsum::detail::k2 {

Fsa intersect_with_partners(const Call& call, const Fsa& a, const Fsa& b, Indexes partners,
                            ArcMaps* arc_maps) {
  constexpr double kWorkPerArc = 20;
  const auto graph = [&](int operand, std::int64_t member) {
    return operand == 0 ? Graph::of(a.view(), partners[member]) : Graph::of(b.view(), member);
  };
  Making making{.form = {},
                .count = b.size(),
                .is_batch = true,
                .epsilon = a.view().epsilon,
                .arc_maps = arc_maps,
                .first_arc = [&](int operand, std::int64_t member) {
                  return graph(operand, member).first_arc;
                }};
  for (std::int64_t member = 0; member < b.size(); ++member) {
    if (partners[member] < 0 || partners[member] >= a.size()) {
      call.fail("b_to_a_map[", member, "] is ", partners[member], ", but a_fsas has ", a.size(),
                " automata");
    }
    making.work +=
        kWorkPerArc * static_cast<double>(graph(0, member).num_arcs + graph(1, member).num_arcs);
  }
  return make_fsa(call, making, [&](std::int64_t member, const Task& task) {
    return compose(graph(0, member), graph(1, member), task, Tracing::one);
  });
}

}  // namespace pathsum::detail::k2
