// Forced alignment.
#include "align/entry.h"
#include "bindings/arrays.h"
#include "bindings/core.h"
#include "bindings/spans.h"
#include "core/gpu.h"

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

/// `to` must be contiguous, and may be on a GPU.
template <class T>
void write(const Output& to, const std::vector<T>& values, void* stream) {
  const Device device = device_from_dlpack(to.device_type(), to.device_id(), "an output");
  if (to.nbytes() != values.size() * sizeof(T)) throw ArgumentError("an output has the wrong size");
  if (values.empty()) return;
  if (device.is_cuda())
    return detail::gpu::copy_and_wait(to.data(), values.data(), to.nbytes(), device, stream);
  std::ranges::copy(values, static_cast<T*>(to.data()));
}

/// Into padded arrays of their paths and durations, which are int32, and of their scores.
void write_alignments(const std::vector<const Alignment*>& found,
                      const std::tuple<Output, Output, Output>& outputs,
                      const Resources& resources) {
  run(resources, [&](const Context& context) {
    const auto write_rows = [&](const Output& to, auto member, std::int32_t padding) {
      std::vector<std::int32_t> rows;
      for (const Alignment* each : found) {
        const std::size_t end = rows.size() + to.shape(1);
        for (const auto value : each->*member) rows.push_back(static_cast<std::int32_t>(value));
        rows.resize(end, padding);
      }
      write(to, rows, context.stream);
    };
    write_rows(std::get<0>(outputs), &Alignment::path, -1);
    write_rows(std::get<1>(outputs), &Alignment::durations, 0);
    const auto write_scores = [&]<class Real>(std::vector<Real> scores) {
      for (const Alignment* each : found) scores.push_back(static_cast<Real>(each->score));
      write(std::get<2>(outputs), scores, context.stream);
    };
    std::get<2>(outputs).itemsize() == sizeof(double) ? write_scores(std::vector<double>())
                                                      : write_scores(std::vector<float>());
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
  module.def("write_alignments", write_alignments);
  nb::class_<Aligner>(module, "Aligner")
      .def_static("make", make_aligner, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
                  nb::arg())
      .def("align", align_texts);
}

}  // namespace pathsum::python
