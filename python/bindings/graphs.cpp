#include "bindings/core.h"

namespace pathsum::python {

void bind_graphs(nb::module_&) {}

}  // namespace pathsum::python
