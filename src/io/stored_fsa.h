// An automaton in a container, as sections whose names start with `name`.
#pragma once

#include "io/container.h"
#include "pathsum/fsa.h"

namespace pathsum::detail {

/// The file that holds one automaton, or one batch, and nothing else.
inline constexpr ContainerKind kFsaFile{"fsa", 1};

/// `fsa` is on the host, and must outlive the writer.
void store_fsa(ContainerWriter& writer, const std::string& name, const Fsa& fsa);
/// It is validated, and uses the container's arrays in place.
Fsa load_fsa(const Container& container, const std::string& name);

/// The contents of a file of kind `kFsaFile`, for pickles.
std::string fsa_to_bytes(const Fsa& fsa, const Context& context);
Fsa fsa_from_bytes(std::string_view bytes, const Context& context);

}  // namespace pathsum::detail
