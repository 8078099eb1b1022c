#include "fsa/completions.h"

#include <algorithm>
#include <cmath>

namespace pathsum::detail {

Completions::Completions(const Graph& graph, const Incoming& incoming, const Task& task)
    : of_state(task.buffer<Completion>("the states' completions", graph.num_states)),
      order(task.buffer<State>("the states' completions")) {
  constexpr float kHuge = 1 << 20;
  order.reserve(graph.num_states);
  order.push_back(graph.final_state());
  of_state[graph.final_state()].length = 0;
  for (std::int64_t at = 0; at < order.size(); ++at) {
    incoming.prefetch(order, at, [&](const Incoming::Entry& entry) {
      prefetch(&of_state[entry.source]);
      prefetch(&graph.arcs[entry.arc]);
    });
    prefetch(&of_state[order[std::min(at + 8, order.size() - 1)]]);
    const Completion rest = of_state[order[at]];
    for (const Incoming::Entry& entry : incoming.of(order[at])) {
      task.advance(20);
      Completion& known = of_state[entry.source];
      if (known.length >= 0 && known.length <= rest.length) continue;
      const Arc& arc = graph.arcs[entry.arc];
      const double score = rest.score + (std::abs(arc.score) < kHuge ? arc.score : 0);
      if (known.length < 0) {
        order.push_back(entry.source);
      } else if (const Label label = graph.arcs[known.first_arc].label;
                 label < arc.label || (label == arc.label && known.score >= score)) {
        continue;
      }
      known = {score, rest.length + 1, entry.arc};
    }
  }
}

}  // namespace pathsum::detail
