#include "pathsum/paths.h"

#include <nanobind/stl/string_view.h>

#include "bindings/arrays.h"
#include "bindings/fsa.h"
#include "core/call.h"

namespace pathsum::python {
namespace {

auto totals(const Fsa& a, std::string_view semiring, const std::optional<Input>& scores,
            const std::optional<Output>& gradient, const Resources& resources) {
  const TotalScoreOptions options{.semiring = semiring_named(semiring),
                                  .scores = view_of<1>(scores, "scores"),
                                  .gradient = view_of<1>(gradient, "gradient")};
  return to_numpy(
      compute(resources, [&](const Context& context) { return total_score(a, options, context); }));
}

using PathLists = std::vector<std::vector<ScoredPath>>;

/// Python's objects take several times the memory of the paths, so they are held to the limit too.
PathLists paths_that_python_can_hold(const Fsa& a, std::optional<std::int64_t> n,
                                     const Context& context) {
  constexpr std::int64_t kBytesPerPath = 500;
  constexpr std::int64_t kBytesPerLabel = 64;
  PathLists lists = list_paths(a, n, context);
  std::int64_t bytes = 0;
  for (const std::vector<ScoredPath>& paths : lists) {
    for (const ScoredPath& path : paths) {
      bytes +=
          kBytesPerPath + kBytesPerLabel * (std::ssize(path.labels) + std::ssize(path.outputs));
    }
  }
  detail::Call("list_paths", context).require_memory(bytes, [] { return "the list of paths"; });
  return lists;
}

nb::list listed_paths(const Fsa& a, std::optional<std::int64_t> n, const Resources& resources) {
  nb::list lists;
  for (const std::vector<ScoredPath>& paths : compute(resources, [&](const Context& context) {
         return paths_that_python_can_hold(a, n, context);
       })) {
    nb::list list;
    for (const ScoredPath& path : paths) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      list.append(nb::make_tuple(path.labels, path.outputs, path.score));
    }
    lists.append(list);
  }
  return lists;
}

/// The binding of an algorithm that takes one number.
template <class Number>
auto with_number(Fsa (*algorithm)(const Fsa&, Number, const ArcMapOptions&, const Context&)) {
  return [algorithm](const Fsa& a, Number number, bool wants_maps, const Resources& resources) {
    return mapped(wants_maps, resources, [&](ArcMaps* maps, const Context& context) {
      return algorithm(a, number, {.arc_maps = maps}, context);
    });
  };
}

}  // namespace

void bind_paths(nb::module_& module) {
  module.def("total_score", totals, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg());
  module.def("list_paths", listed_paths, nb::arg(), nb::arg().none(), nb::arg());
  module.def("prune", with_number(prune));
  module.def("shortest_paths", with_number(shortest_paths));
  module.def("push", with_semiring(push));
  module.def("remove_epsilon", with_semiring(remove_epsilon));
}

}  // namespace pathsum::python
