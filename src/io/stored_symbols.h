// A symbol table in a container, as sections whose names start with `name`.
#pragma once

#include "io/container.h"
#include "pathsum/symbols.h"

namespace pathsum::detail {

void store_symbols(ContainerWriter& writer, const std::string& name, const Symbols& symbols);
Symbols load_symbols(const Container& container, const std::string& name);

}  // namespace pathsum::detail
