#include "bindings/core.h"

namespace pathsum::python {

void bind_ngram(nb::module_&) {}

}  // namespace pathsum::python
