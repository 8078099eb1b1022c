// Forced alignment.
#include "align/entry.h"
#include "bindings/arrays.h"
#include "bindings/core.h"
#include "bindings/spans.h"

namespace pathsum::python {
namespace {

/// Blank, from_logits and log_priors.
using Options = std::tuple<std::int64_t, bool, MaybeInput>;

std::vector<Alignment> align_ids(const char* operation, const Input& scores,
                                 const Transcripts& transcripts, const Options& options,
                                 bool may_warn, const Resources& resources) {
  return compute(resources, [&](const Context& context) {
    const auto& [blank, from_logits, priors] = options;
    return detail::alignment::align_ids(
        {operation, context}, scores_of(scores, "log_probs"),
        targets_of(operation, transcripts, scores), view_of<1>(std::get<2>(transcripts), "lengths"),
        {blank, from_logits, view_of<1>(priors, "log_priors")}, may_warn);
  });
}

Aligner make_aligner(const Tokens& tokens, const std::optional<Lexicon>& lexicon, int unmatched,
                     double wildcard_score, const Resources& resources) {
  return compute(resources, [&](const Context& context) {
    return Aligner(tokens, {lexicon, static_cast<Unmatched>(unmatched), wildcard_score}, context);
  });
}

std::vector<Alignment> align_texts(const Aligner& self, const Input& scores,
                                   const std::vector<std::string>& texts, const MaybeInput& lengths,
                                   bool from_logits, const MaybeInput& priors,
                                   const Resources& resources) {
  return compute(resources, [&](const Context& context) {
    return self.align(scores_of(scores, "log_probs"), texts, view_of<1>(lengths, "lengths"),
                      {from_logits, view_of<1>(priors, "log_priors")}, context);
  });
}

/// Each line's fields, with the number of its words for the words.
auto lines_of(const Alignment& self) {
  std::vector<
      std::tuple<std::string, std::int64_t, std::int64_t, double, std::int64_t, std::size_t>>
      rows;
  rows.reserve(self.lines.size());
  for (const LineSpan& line : self.lines)
    rows.emplace_back(line.text, line.start, line.end, line.confidence, line.number,
                      line.words.size());
  return rows;
}

}  // namespace

void bind_alignment(nb::module_& module) {
  nb::class_<Alignment>(module, "Alignment")
      .def_ro("score", &Alignment::score)
      .def("path",
           [](const Alignment& self) {
             return to_numpy(std::vector<std::int64_t>(self.path.begin(), self.path.end()));
           })
      .def("durations", [](const Alignment& self) { return to_numpy(std::vector(self.durations)); })
      .def("tokens", [](const Alignment& self) { return rows_of(self.tokens, &TokenSpan::token); })
      .def("words", [](const Alignment& self) { return rows_of(self.words, &WordSpan::word); })
      .def("lines", lines_of);
  module.def("align", align_ids);
  nb::class_<Aligner>(module, "Aligner")
      .def_static("make", make_aligner, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
                  nb::arg())
      .def("align", align_texts);
}

}  // namespace pathsum::python
