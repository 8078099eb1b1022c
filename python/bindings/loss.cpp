// The losses.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <string_view>
#include <utility>

#include "bindings/arrays.h"
#include "bindings/core.h"
#include "loss/ctc/phases.h"
#include "loss/priors/priors.h"
#include "pathsum/ctc.h"

namespace pathsum::python {
namespace {

namespace ctc = detail::ctc;

/// Blank, from_logits, log_priors and check.
using Options = std::tuple<std::int64_t, bool, MaybeInput, bool>;
using Tape = std::pair<Output, Output>;

Layout layout_of(bool batch_first) {
  return batch_first ? Layout::batch_first : Layout::time_first;
}

CtcOptions options_of(const Options& options) {
  const auto& [blank, from_logits, log_priors, check] = options;
  return {blank, from_logits, view_of<1>(log_priors, "log_priors"), check};
}

ctc::Reduction reduction_of(std::string_view name) {
  if (name == "none") return ctc::Reduction::none;
  return name == "sum" ? ctc::Reduction::sum : ctc::Reduction::mean;
}

ctc::TapeArrays arrays_of(const Tape& tape) {
  return {view_of<3>(tape.first, "the tape"), view_of<2>(tape.second, "the tape's index")};
}

/// The backward phase only reads the tape, and XLA lends it only for reading.
template <int Rank>
View<Rank, void> as_tape(const Input& array, const char* name) {
  const auto view = view_of<Rank>(array, name);
  return {const_cast<void*>(view.data), view.dtype, view.shape, view.strides, view.device};
}

Warnings ctc_one_shot(const Input& scores, const Transcripts& transcripts, const Options& options,
                      const Output& losses, const std::optional<Output>& gradient,
                      const Resources& resources) {
  CtcOutputs outputs{view_of<1>(losses, "the losses")};
  if (gradient) outputs.gradient = scores_of(*gradient, "the gradient");
  return run(resources, [&](const Context& context) {
    ctc_loss(scores_of(scores, "log_probs"), targets_of("ctc_loss", transcripts, scores),
             view_of<1>(std::get<2>(transcripts), "lengths"), outputs, options_of(options),
             context);
  });
}

Warnings ctc_forward(const Input& scores, bool batch_first, const Transcripts& transcripts,
                     const Options& options, std::string_view reduction, bool zero_infinity,
                     const Output& loss, const std::optional<Tape>& tape,
                     const Resources& resources) {
  return run(resources, [&](const Context& context) {
    ctc::forward(scores_of(scores, "log_probs", layout_of(batch_first)),
                 targets_of("ctc_loss", transcripts, scores),
                 view_of<1>(std::get<2>(transcripts), "input_lengths"), options_of(options),
                 reduction_of(reduction), zero_infinity, view_of<1>(loss, "the loss"),
                 tape ? std::optional(arrays_of(*tape)) : std::nullopt, context);
  });
}

void ctc_backward(const MaybeInput& logits, bool batch_first, const std::pair<Input, Input>& tape,
                  const Input& upstream, std::string_view reduction, const Output& gradient,
                  const Resources& resources) {
  const Layout layout = layout_of(batch_first);
  run(resources, [&](const Context& context) {
    ctc::backward(logits ? std::optional(scores_of(*logits, "log_probs", layout)) : std::nullopt,
                  {as_tape<3>(tape.first, "the tape"), as_tape<2>(tape.second, "the tape's index")},
                  view_of<1>(upstream, "the upstream gradient"), reduction_of(reduction),
                  scores_of(gradient, "the gradient", layout), context);
  });
}

void sum_probabilities(const Input& scores, bool batch_first, const MaybeInput& lengths,
                       bool from_logits, const Output& sums, const Resources& resources) {
  run(resources, [&](const Context& context) {
    detail::sum_probabilities(scores_of(scores, "log_probs", layout_of(batch_first)),
                              view_of<1>(lengths, "input_lengths"), from_logits,
                              view_of<1>(sums, "the sums"), context);
  });
}

}  // namespace

void bind_losses(nb::module_& module) {
  module.attr("TAPE_HEADER_WORDS") = ctc::Tape::kHeaderWords;
  module.attr("TAPE_SOFTMAX_PARTS") = ctc::Tape::kSoftmaxParts;
  module.def("ctc_loss", ctc_one_shot);
  module.def("ctc_forward", ctc_forward);
  module.def("ctc_backward", ctc_backward);
  module.def("sum_probabilities", sum_probabilities);
}

}  // namespace pathsum::python
