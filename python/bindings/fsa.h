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

/// The binding of an algorithm that takes `SemiringOptions`.
inline auto with_semiring(Fsa (*algorithm)(const Fsa&, const SemiringOptions&, const Context&)) {
  return [algorithm](const Fsa& a, const std::string& semiring, bool wants_maps,
                     const Resources& resources) {
    return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
      return algorithm(a, {.semiring = semiring_named(semiring), .arc_maps = maps}, context);
    });
  };
}

}  // namespace pathsum::python
