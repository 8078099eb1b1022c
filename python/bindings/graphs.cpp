#include "pathsum/graphs.h"

#include "bindings/core.h"

namespace pathsum::python {
namespace {

template <auto Build>
Fsa decoding_graph(nb::handle lexicon, nb::handle lm, const Resources& resources) {
  const LexiconOrTokens words = either<Lexicon, Tokens>(lexicon);
  const WordModel model = either<NgramLm, Fsa>(lm);
  return compute(resources, [&](const Context& context) { return Build(words, model, context); });
}

}  // namespace

void bind_graphs(nb::module_& module) {
  module.def("build_l", [](const Lexicon& lexicon, const Resources& resources) {
    return compute(resources, [&](const Context& context) { return build_l(lexicon, context); });
  });
  module.def("build_lg", decoding_graph<build_lg>);
  module.def("build_hlg", decoding_graph<build_hlg>);
}

}  // namespace pathsum::python
