#include "bindings/core.h"

namespace pathsum::python {

void bind_fsa_files(nb::module_&) {}

}  // namespace pathsum::python
