#include "bindings/core.h"

namespace pathsum::python {

void bind_lexicon(nb::module_&) {}

}  // namespace pathsum::python
