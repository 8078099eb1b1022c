#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>

#include "bindings/core.h"
#include "io/stored_fsa.h"

namespace pathsum::python {
namespace {

using Path = std::filesystem::path;
// The fields of the option structs, with each enumerator as its number.
using Reading = std::tuple<int, bool, Symbols, Symbols>;
using Writing = std::tuple<int, int, int, bool, bool>;

FsaReadOptions options_of(const Reading& reading) {
  const auto& [labels, acceptor, input_symbols, output_symbols] = reading;
  return {static_cast<FileLabels>(labels), acceptor, input_symbols, output_symbols};
}

FsaWriteOptions options_of(const Writing& writing) {
  const auto& [labels, format, arc_type, acceptor, symbolic] = writing;
  return {static_cast<FileLabels>(labels), static_cast<FsaFormat>(format),
          static_cast<ArcType>(arc_type), acceptor, symbolic};
}

DrawOptions options_of(std::int64_t max_arcs) { return {max_arcs}; }

/// Binds `function(arguments..., options, context)`, with the options as Python gives them.
template <class Options, class... Arguments, class Function>
void bind_with_options(nb::module_& module, const char* name, Function function) {
  module.def(name, [function](const Arguments&... arguments, const Options& options,
                              const Resources& resources) {
    return compute(resources, [&](const Context& context) {
      return std::invoke(function, arguments..., options_of(options), context);
    });
  });
}

}  // namespace

void bind_fsa_files(nb::module_& module) {
  bind_with_options<Reading, Path>(module, "read_fsa", &Fsa::read);
  bind_with_options<Reading, std::string_view>(module, "fsa_from_text", &Fsa::from_text);
  bind_with_options<Writing, Fsa, Path>(module, "write_fsa", &Fsa::write);
  bind_with_options<Writing, Fsa>(module, "fsa_to_text", &Fsa::to_text);
  bind_with_options<std::int64_t, Fsa, Path>(module, "draw_fsa", &Fsa::draw);
  bind_with_options<std::int64_t, Fsa>(module, "fsa_to_dot", &Fsa::to_dot);
  bind_with_options<std::int64_t, Fsa>(module, "fsa_to_svg", &Fsa::to_svg);

  module.def("fsa_to_bytes", [](const Fsa& fsa, const Resources& resources) {
    const std::string bytes = compute(
        resources, [&](const Context& context) { return detail::fsa_to_bytes(fsa, context); });
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("fsa_from_bytes", [](const nb::bytes& bytes, const Resources& resources) {
    const std::string_view view(bytes.c_str(), bytes.size());
    return compute(resources,
                   [&](const Context& context) { return detail::fsa_from_bytes(view, context); });
  });
  module.def("read_symbols", [](const Path& path, const Resources& resources) {
    return compute(resources, [&](const Context& context) { return Symbols::read(path, context); });
  });
  module.def("write_symbols",
             [](const Symbols& symbols, const Path& path, const Resources& resources) {
               compute(resources, [&](const Context& context) { symbols.write(path, context); });
             });
}

}  // namespace pathsum::python
