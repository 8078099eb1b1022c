#include "pathsum/optimize.h"

#include "bindings/fsa.h"

namespace pathsum::python {

void bind_optimize(nb::module_& module) {
  const auto bind = [&](const char* name, auto algorithm) {
    module.def(name, [algorithm](const Fsa& a, const std::string& semiring, bool wants_maps,
                                 const Resources& resources) {
      return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
        return algorithm(a, {.semiring = semiring_named(semiring), .arc_maps = maps}, context);
      });
    });
  };
  bind("determinize", &determinize);
  bind("minimize", &minimize);
}

}  // namespace pathsum::python
