// Keeping one side of a transducer, in linear time.
#include "fsa/operation.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

Draft projected(const Graph& graph, Side side, const Task& task, Tracing tracing) {
  Graph acceptor = graph;
  acceptor.is_transducer = false;
  Draft draft = Draft::copy_of(acceptor, task, tracing);
  if (side == Side::output) {
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc)
      draft.arcs[arc].label = graph.output(arc);
  }
  return draft;
}

}  // namespace
}  // namespace detail

Fsa project(const Fsa& a, const ProjectOptions& options, const Context& context) {
  using namespace detail;
  const Form form{.input_symbols =
                      options.side == Side::input ? a.input_symbols() : a.output_symbols()};
  return transform(Call("project", context), a, form, options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return projected(graph, options.side, task, tracing);
                   });
}

}  // namespace pathsum
