#include "bindings/core.h"

namespace pathsum::python {

void bind_paths(nb::module_&) {}

}  // namespace pathsum::python
