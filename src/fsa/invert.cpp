// Swapping a transducer's two sides, in linear time.
#include <utility>

#include "fsa/operation.h"
#include "pathsum/algebra.h"

namespace pathsum {

Fsa invert(const Fsa& a, const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  const Form form{a.is_transducer(), a.output_symbols(), a.input_symbols()};
  return transform(Call("invert", context), a, form, options.arc_maps,
                   [](const Graph& graph, const Task& task, Tracing tracing) {
                     Draft draft = Draft::copy_of(graph, task, tracing);
                     for (std::int64_t arc = 0; arc < draft.outputs.size(); ++arc) {
                       std::swap(draft.arcs[arc].label, draft.outputs[arc]);
                     }
                     return draft;
                   });
}

}  // namespace pathsum
