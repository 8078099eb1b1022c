// The private module `pathsum._core`. python/pathsum/_core.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "pathsum/context.h"

namespace pathsum::python {

namespace nb = nanobind;

/// Threads, memory limit, stream, and None or a function that returns so many bytes on the GPU.
using Resources = std::tuple<int, std::int64_t, std::uintptr_t, nb::object>;
using Warnings = std::vector<std::string>;

/// Runs `operation` without the GIL, stopping it on Ctrl-C. Python raises the warnings afterwards.
Warnings run(const Resources& resources, const std::function<void(const Context&)>& operation);

void raise_warnings(const Warnings& warnings);

/// As `run`, but it raises the warnings itself, and returns what `operation` does.
template <class Operation>
auto compute(const Resources& resources, Operation operation) {
  using Result = std::invoke_result_t<Operation, const Context&>;
  if constexpr (std::is_void_v<Result>) {
    raise_warnings(run(resources, operation));
  } else {
    std::optional<Result> result;
    compute(resources, [&](const Context& context) { result.emplace(operation(context)); });
    return std::move(*result);
  }
}

/// Python has already checked the type.
template <class First, class Second>
std::variant<First, Second> either(nb::handle object) {
  if (nb::isinstance<First>(object)) return nb::cast<First>(object);
  return nb::cast<Second>(object);
}

void bind_core(nb::module_& module);
void bind_losses(nb::module_& module);
void bind_transducer(nb::module_& module);
void bind_fsa(nb::module_& module);
void bind_algebra(nb::module_& module);
void bind_paths(nb::module_& module);
void bind_optimize(nb::module_& module);
void bind_dense(nb::module_& module);
void bind_k2(nb::module_& module);
void bind_fsa_files(nb::module_& module);
void bind_ngram(nb::module_& module);
void bind_lexicon(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_decoder(nb::module_& module);
void bind_alignment(nb::module_& module);
void bind_graph_sums(nb::module_& module);

}  // namespace pathsum::python
