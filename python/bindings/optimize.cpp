#include "pathsum/optimize.h"

#include "bindings/fsa.h"

namespace pathsum::python {

void bind_optimize(nb::module_& module) {
  module.def("determinize", with_semiring(determinize));
  module.def("minimize", with_semiring(minimize));
}

}  // namespace pathsum::python
