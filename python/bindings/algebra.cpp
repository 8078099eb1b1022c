#include "pathsum/algebra.h"

#include "bindings/fsa.h"

namespace pathsum::python {

void bind_algebra(nb::module_& module) {
  module.def("connect", [](const Fsa& a, bool wants_maps, const Resources& resources) {
    return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
      return connect(a, {.arc_maps = maps}, context);
    });
  });
}

}  // namespace pathsum::python
