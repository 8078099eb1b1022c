#include "pathsum/algebra.h"

#include <nanobind/stl/string_view.h>

#include "bindings/arrays.h"
#include "bindings/fsa.h"
#include "lang/sequences.h"

namespace pathsum::python {
namespace {

using Unary = Fsa (*)(const Fsa&, const ArcMapOptions&, const Context&);
using Binary = Fsa (*)(const Fsa&, const Fsa&, const ArcMapOptions&, const Context&);

void bind(nb::module_& module, const char* name, Unary algorithm) {
  module.def(name, [algorithm](const Fsa& a, bool wants_maps, const Resources& resources) {
    return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
      return algorithm(a, {.arc_maps = maps}, context);
    });
  });
}

void bind(nb::module_& module, const char* name, Binary algorithm) {
  module.def(name,
             [algorithm](const Fsa& a, const Fsa& b, bool wants_maps, const Resources& resources) {
               return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
                 return algorithm(a, b, {.arc_maps = maps}, context);
               });
             });
}

/// For an algorithm whose options are one setting and the arc maps.
template <class Given, class Options, class Convert>
void bind_with(nb::module_& module, const char* name,
               Fsa (*algorithm)(const Fsa&, const Options&, const Context&), Convert convert) {
  module.def(name, [=](const Fsa& a, Given setting, bool wants_maps, const Resources& resources) {
    return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
      return algorithm(a, {convert(setting), maps}, context);
    });
  });
}

/// Python has already checked the name.
Side side_named(std::string_view name) { return name == "input" ? Side::input : Side::output; }

nb::tuple replace_parts(const Fsa& a, const Fsa& parts, const std::vector<Label>& labels,
                        bool wants_maps, const Resources& resources) {
  return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
    return replace(a, parts, labels, {.arc_maps = maps}, context);
  });
}

/// Python has already checked that there are one or two axes.
detail::GivenSequences sequences_of(const Input& ids, const char* name) {
  if (ids.ndim() == 1) return detail::GivenSequences::one(view_of<1>(ids, name));
  return {Targets::padded(view_of<2>(ids, name))};
}

Fsa build_linear_fsa(const Input& labels, const std::optional<Input>& outputs,
                     std::optional<int> gpu, const Resources& resources) {
  const auto read = sequences_of(labels, "labels");
  const auto written = outputs ? std::optional(sequences_of(*outputs, "outputs")) : std::nullopt;
  return compute(resources, [&](const Context& context) {
    return detail::linear_fsa(read, written, {device_of(gpu)}, context);
  });
}

Fsa build_ctc_graph(const Input& targets, std::int64_t blank, std::optional<int> gpu,
                    const Resources& resources) {
  const auto given = sequences_of(targets, "targets");
  return compute(resources, [&](const Context& context) {
    return detail::ctc_graph(given, {.blank = blank, .device = device_of(gpu)}, context);
  });
}

Fsa build_ctc_topology(std::int64_t num_classes, std::int64_t blank, bool compact,
                       std::optional<int> gpu, const Resources& resources) {
  return compute(resources, [&](const Context& context) {
    return ctc_topology(num_classes, {.blank = blank, .compact = compact, .device = device_of(gpu)},
                        context);
  });
}

}  // namespace

void bind_algebra(nb::module_& module) {
  bind(module, "compose", compose);
  bind(module, "intersect", intersect);
  bind(module, "connect", connect);
  bind(module, "top_sort", top_sort);
  bind(module, "invert", invert);
  bind(module, "reverse", reverse);
  bind(module, "union", union_of);
  bind(module, "concat", concat);
  bind_with<std::string_view>(module, "arc_sort", arc_sort, side_named);
  bind_with<std::string_view>(module, "project", project, side_named);
  bind_with<bool>(module, "closure", closure, std::identity());
  module.def("replace", replace_parts);

  module.def("linear_fsa", build_linear_fsa, nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg());
  module.def("ctc_graph", build_ctc_graph, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("ctc_topology", build_ctc_topology, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg());
}

}  // namespace pathsum::python
