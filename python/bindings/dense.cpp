// What pathsum.k2's dense functions need of the core.
#include "fsa/dense/dense.h"

#include <nanobind/stl/string_view.h>

#include "bindings/arrays.h"
#include "bindings/fsa.h"
#include "lang/ctc_target.h"

namespace pathsum::python {
namespace {

namespace dense = detail::dense;

template <class T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
/// A graph, a first row and a number of frames.
using Segment = std::tuple<std::int64_t, std::int64_t, std::int64_t>;
/// The search and output beams, and the least and most active states.
using Pruning = std::tuple<float, float, std::int64_t, std::int64_t>;
/// The states to start from, their scores, and the beam.
using Resumed = std::tuple<Column<State>, Column<float>, float>;

void resume(dense::Segment& segment, const Resumed& resumed) {
  const auto& [states, scores, beam] = resumed;
  if (states.size() != scores.size()) throw ArgumentError("each start must have one score");
  segment.starts.resize(states.size());
  for (std::size_t at = 0; at < states.size(); ++at) segment.starts[at] = {states(at), scores(at)};
  segment.beam = beam;
}

nb::tuple intersect_dense(const Fsa& graphs, const Input& scores, const std::vector<Segment>& given,
                          const Pruning& pruning, std::string_view ending,
                          const std::vector<Resumed>& resumed, const Resources& resources) {
  const auto [search_beam, output_beam, min_active, max_active] = pruning;
  std::vector<dense::Segment> segments;
  for (const auto& [graph, first_row, frames] : given) {
    segments.push_back(
        {.graph = graph, .first_row = first_row, .frames = frames, .beam = search_beam});
    if (!resumed.empty()) resume(segments.back(), resumed.at(segments.size() - 1));
  }
  const dense::Ending how = ending == "open"      ? dense::Ending::open
                            : ending == "partial" ? dense::Ending::partial
                                                  : dense::Ending::final;
  const dense::Problem problem{graphs,
                               view_of<2>(scores, "the scores"),
                               segments,
                               {search_beam, output_beam, min_active, max_active, how}};
  std::vector<float> beams;
  const nb::tuple made = mapped(true, resources, [&](ArcMaps* maps, const Context& context) {
    return dense::intersect(problem, *maps, beams, context);
  });
  return nb::make_tuple(made, beams);
}

/// The targets end to end, and each one's length, which is -1 for a graph that is not CTC's.
nb::tuple ctc_targets(const Fsa& graphs, const Resources& resources) {
  std::vector<Label> labels;
  std::vector<std::int64_t> lengths;
  compute(resources, [&](const Context& context) {
    const Fsa on_host = graphs.to(Device::cpu(), context);
    for (std::int64_t member = 0; member < on_host.size(); ++member) {
      const auto target = detail::ctc_target_of(detail::Graph::of(on_host.view(), member));
      if (target) labels.insert(labels.end(), target->begin(), target->end());
      lengths.push_back(target ? std::ssize(*target) : -1);
    }
  });
  return nb::make_tuple(to_numpy(std::move(labels)), to_numpy(std::move(lengths)));
}

}  // namespace

void bind_dense(nb::module_& module) {
  module.def("intersect_dense", intersect_dense);
  module.def("ctc_targets", ctc_targets);
}

}  // namespace pathsum::python
