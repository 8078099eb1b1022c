#include "pathsum/lexicon.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "bindings/core.h"

namespace pathsum::python {
namespace {

using Blank = std::optional<std::int64_t>;
using Separator = std::optional<std::string>;
using Names = std::vector<std::string>;
using Path = std::filesystem::path;

Tokens make_tokens(Names symbols, Blank blank, Separator separator, Names specials,
                   std::vector<float> scores, const Resources& resources) {
  const TokenOptions options{blank, std::move(separator), std::move(specials), std::move(scores)};
  return compute(resources, [&](const Context& context) {
    return Tokens(std::move(symbols), options, context);
  });
}

Tokens read_tokens(const Path& path, Blank blank, Separator separator, const Resources& resources) {
  const TokenOptions options{blank, std::move(separator)};
  return compute(resources,
                 [&](const Context& context) { return Tokens::read(path, options, context); });
}

void bind_tokens(const nb::module_& module) {
  nb::class_<Tokens>(module, "Tokens")
      .def_static("make", make_tokens, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
                  nb::arg(), nb::arg())
      .def_static("read", read_tokens, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def_prop_ro("symbols", [](const Tokens& self) { return self.symbols(); })
      .def_prop_ro("blank", &Tokens::blank)
      .def_prop_ro("separator", &Tokens::separator)
      .def_prop_ro("piece_scores",
                   [](const Tokens& self) {
                     return std::vector(self.piece_scores().begin(), self.piece_scores().end());
                   })
      .def("is_special", &Tokens::is_special)
      .def("text", [](const Tokens& self, const std::vector<Label>& ids) { return self.text(ids); })
      .def("spell",
           [](const Tokens& self, std::string_view text, const Resources& resources) {
             return compute(resources,
                            [&](const Context& context) { return self.spell(text, context); });
           })
      .def("check_classes", &Tokens::check_classes)
      .def("equals", &Tokens::operator==);
}

Lexicon make_lexicon(std::vector<std::tuple<std::string, std::vector<Label>, double>> rows,
                     const Tokens& tokens, const Resources& resources) {
  std::vector<Lexicon::Entry> entries;
  entries.reserve(rows.size());
  for (auto& [word, ids, probability] : rows) {
    entries.push_back({std::move(word), std::move(ids), probability});
  }
  return compute(resources,
                 [&](const Context& context) { return Lexicon(entries, tokens, context); });
}

auto pronunciations(const Lexicon& lexicon, Label word) {
  std::vector<std::pair<std::vector<Label>, double>> rows;
  for (const auto& [id, tokens, probability] : lexicon.pronunciations(word)) {
    rows.emplace_back(std::vector(tokens.begin(), tokens.end()), probability);
  }
  return rows;
}

}  // namespace

// NOLINTNEXTLINE(misc-const-correctness): every part is bound through the same signature
void bind_lexicon(nb::module_& module) {
  bind_tokens(module);
  nb::class_<Lexicon>(module, "Lexicon")
      .def_static("make", make_lexicon)
      .def_static("read",
                  [](const Path& path, const Tokens& tokens, const Resources& resources) {
                    return compute(resources, [&](const Context& context) {
                      return Lexicon::read(path, tokens, context);
                    });
                  })
      .def_static("spell",
                  [](const Names& words, const Tokens& tokens, const Resources& resources) {
                    return compute(resources, [&](const Context& context) {
                      return Lexicon::spell(words, tokens, context);
                    });
                  })
      .def_prop_ro("words", [](const Lexicon& self) { return self.words(); })
      .def_prop_ro("num_pronunciations",
                   [](const Lexicon& self) { return self.pronunciations().size(); })
      .def("pronunciations", pronunciations);
}

}  // namespace pathsum::python
