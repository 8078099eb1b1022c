#include "bindings/core.h"

namespace pathsum::python {

void bind_optimize(nb::module_&) {}

}  // namespace pathsum::python
