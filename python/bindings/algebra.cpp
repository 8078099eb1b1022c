#include "pathsum/algebra.h"

#include "bindings/fsa.h"
#include "pathsum/builders.h"

namespace pathsum::python {
namespace {

using Unary = Fsa (*)(const Fsa&, const ArcMapOptions&, const Context&);
using Binary = Fsa (*)(const Fsa&, const Fsa&, const ArcMapOptions&, const Context&);

void bind(nb::module_& module, const char* name, Unary algorithm) {
  module.def(name, [algorithm](const Fsa& a, bool wants_maps, const Resources& resources) {
    return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
      return algorithm(a, {.arc_maps = maps}, context);
    });
  });
}

void bind(nb::module_& module, const char* name, Binary algorithm) {
  module.def(
      name, [algorithm](const Fsa& a, const Fsa& b, bool wants_maps, const Resources& resources) {
        return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
          return algorithm(a, b, {.arc_maps = maps}, context);
        });
      });
}

void bind_builders(nb::module_& module) {
  module.def("ctc_topology", [](std::int64_t num_classes, std::int64_t blank, bool compact,
                                const Resources& resources) {
    return compute(resources, [&](const Context& context) {
      return ctc_topology(num_classes, {.blank = blank, .compact = compact}, context);
    });
  });
}

}  // namespace

void bind_algebra(nb::module_& module) {
  bind(module, "compose", compose);
  bind(module, "intersect", intersect);
  bind(module, "connect", connect);
  bind_builders(module);
}

}  // namespace pathsum::python
