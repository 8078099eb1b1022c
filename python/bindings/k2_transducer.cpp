// The search behind `k2.RnntDecodingStreams`. Python gives a graph or a count for every stream.
#include "bindings/k2.h"
#include "fsa/k2/transducer_search.h"

namespace pathsum::python {
namespace {

using detail::Task;
using Streams = std::vector<k2::TransducerStream*>;
using Limits = std::tuple<std::int64_t, std::int64_t, double, std::int64_t, std::int64_t>;

k2::TransducerLimits limits_of(const Limits& limits) {
  const auto& [classes, history, beam, most_states, most_contexts] = limits;
  return {classes, history, beam, most_states, most_contexts};
}

nb::list contexts(const char* name, const Streams& streams, const Limits& limits,
                  const Resources& resources) {
  return columns_from(name, resources, [&](const Task& task) {
    return k2::contexts_of(streams, limits_of(limits), task);
  });
}

void advance(const char* name, const Streams& streams, const std::vector<Fsa>& graphs,
             const HostArray<float>& log_probs, const Limits& limits, const Resources& resources) {
  run_as_task(name, resources, [&](const Task& task) {
    k2::advance(streams, graphs, {log_probs.data(), log_probs.size()}, limits_of(limits), task);
  });
}

nb::tuple lattices(const char* name, const Streams& streams,
                   const std::vector<std::int64_t>& frame_counts, bool allows_partial,
                   const Resources& resources) {
  return made_by(name, resources, [&](const Task& task) {
    return k2::lattices_of(streams, frame_counts, allows_partial, task);
  });
}

}  // namespace

void bind_k2_transducer(nb::module_& module) {
  nb::class_<k2::TransducerStream>(module, "TransducerStream")
      .def(nb::init())
      .def_prop_ro("num_frames",
                   [](const k2::TransducerStream& stream) { return stream.frames.size(); });
  module.def("k2_transducer_contexts", contexts);
  module.def("k2_transducer_advance", advance);
  module.def("k2_transducer_lattices", lattices);
}

}  // namespace pathsum::python
