// The transducer loss.
#include "pathsum/transducer.h"

#include <nanobind/stl/pair.h>

#include <utility>

#include "bindings/arrays.h"
#include "bindings/core.h"
#include "loss/transducer/phases.h"

namespace pathsum::python {
namespace {

namespace transducer = detail::transducer;

/// Blank, from_logits, the form's number, delay_penalty, clamp and check.
using Options = std::tuple<std::int64_t, bool, std::uint8_t, double, double, bool>;
using Outputs = std::pair<Output, Output>;

RnntOptions options_of(const Options& options, const MaybeInput& starts = {}) {
  const auto& [blank, from_logits, form, delay_penalty, clamp, check] = options;
  return {blank, from_logits, RnntForm{form}, delay_penalty, clamp, view_of<2>(starts, "starts"),
          check};
}

transducer::TapeArrays arrays_of(const Outputs& tape) {
  return {view_of<4>(tape.first, "the tape"), view_of<3>(tape.second, "the tape's classes")};
}

Targets batch_targets(const Transcripts& transcripts) {
  return targets_of("rnnt_loss", transcripts, true);
}

Warnings one_shot(const Input& scores, const Transcripts& transcripts, const MaybeInput& starts,
                  const Options& options, const Output& losses,
                  const std::optional<Output>& gradient, const Resources& resources) {
  return run(resources, [&](const Context& context) {
    rnnt_loss(view_of<4>(scores, "logits"), batch_targets(transcripts),
              view_of<1>(std::get<2>(transcripts), "lengths"),
              {view_of<1>(losses, "the losses"), view_of<4>(gradient, "the gradient")},
              options_of(options, starts), context);
  });
}

Warnings forward(const Input& scores, const Transcripts& transcripts, const MaybeInput& starts,
                 const MaybeInput& origins, const Options& options, const Output& losses,
                 const std::optional<Outputs>& tape, const Resources& resources) {
  return run(resources, [&](const Context& context) {
    transducer::forward(view_of<4>(scores, "logits"), batch_targets(transcripts),
                        view_of<1>(std::get<2>(transcripts), "logit_lengths"),
                        view_of<2>(origins, "boundary"), options_of(options, starts),
                        view_of<1>(losses, "the losses"),
                        tape ? std::optional(arrays_of(*tape)) : std::nullopt, context);
  });
}

void backward(const Input& scores, const Options& options, const Outputs& tape,
              const Input& upstream, const Output& gradient, const Resources& resources) {
  run(resources, [&](const Context& context) {
    transducer::backward(view_of<4>(scores, "logits"), options_of(options), arrays_of(tape),
                         view_of<1>(upstream, "the upstream gradient"),
                         view_of<4>(gradient, "the gradient"), context);
  });
}

Warnings sum_arcs(const std::pair<Input, Input>& scores, const std::string& operation,
                  const Input& boundary, const Options& options, const Output& losses,
                  const std::optional<Outputs>& shares, const Resources& resources) {
  std::optional<transducer::ArcPair<MutableScores>> views;
  if (shares) views = {view_of<3>(shares->first, "shares"), view_of<3>(shares->second, "shares")};
  return run(resources, [&](const Context& context) {
    transducer::sum_arcs(operation.c_str(),
                         {view_of<3>(scores.first, "scores"), view_of<3>(scores.second, "scores")},
                         view_of<2>(boundary, "boundary"), options_of(options),
                         view_of<1>(losses, "the losses"), views, context);
  });
}

}  // namespace

void bind_transducer(nb::module_& module) {
  module.attr("RNNT_CELL_PARTS") = transducer::Tape::kCellParts;
  module.def("rnnt_loss", one_shot);
  module.def("rnnt_forward", forward);
  module.def("rnnt_backward", backward);
  module.def("rnnt_sum_arcs", sum_arcs);
}

}  // namespace pathsum::python
