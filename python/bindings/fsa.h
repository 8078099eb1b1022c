// What the bindings of the automata's algorithms share.
#pragma once

#include <string_view>

#include "bindings/core.h"
#include "pathsum/fsa.h"

namespace pathsum::python {

/// Runs `operation(arc_maps, context)`, where `arc_maps` is null unless they are wanted. Returns
/// the automaton and a list of the maps.
nb::tuple mapped(bool wants_maps, const Resources& resources,
                 const std::function<Fsa(ArcMaps*, const Context&)>& operation);

/// Python has already checked the name.
inline Semiring semiring_named(std::string_view name) {
  return name == "log" ? Semiring::log : Semiring::tropical;
}

}  // namespace pathsum::python
