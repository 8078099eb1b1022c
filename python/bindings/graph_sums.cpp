// `graph_score` and LF-MMI.
#include <nanobind/stl/string_view.h>

#include <string_view>

#include "bindings/arrays.h"
#include "bindings/fsa.h"
#include "fsa/operation.h"
#include "loss/mmi/model.h"
#include "pathsum/graph_score.h"

namespace pathsum::python {
namespace {

using MaybeOutput = std::optional<Output>;
/// The parameters, the utterances' weights, and check.
using Options = std::tuple<MaybeInput, MaybeInput, bool>;
/// The totals or losses, their gradient, and that of the parameters.
using Outputs = std::tuple<Output, MaybeOutput, MaybeOutput>;

template <class Result>
Result outputs_of(const Outputs& outputs) {
  const auto& [values, gradient, of_parameters] = outputs;
  return {view_of<1>(values, "the results"),
          gradient ? std::optional(scores_of(*gradient, "the gradient")) : std::nullopt,
          view_of<1>(of_parameters, "the parameters' gradient")};
}

Warnings score_graphs(const Input& scores, const Fsa& graphs, const MaybeInput& lengths,
                      std::string_view semiring, const Options& options, const Outputs& outputs,
                      const Resources& resources) {
  return run(resources, [&](const Context& context) {
    const auto& [arc_scores, weights, check] = options;
    graph_score(scores_of(scores, "scores"), graphs, view_of<1>(lengths, "lengths"),
                outputs_of<GraphScoreOutputs>(outputs),
                {semiring_named(semiring), view_of<1>(arc_scores, "arc_scores"),
                 view_of<1>(weights, "weights"), check},
                context);
  });
}

Warnings mmi_loss(const Input& scores, const MMILoss& loss, const Transcripts& transcripts,
                  const Options& options, const Outputs& outputs, const Resources& resources) {
  return run(resources, [&](const Context& context) {
    const auto& [lm_scores, weights, check] = options;
    loss(scores_of(scores, "log_probs"), targets_of("MMILoss", transcripts, scores),
         view_of<1>(std::get<2>(transcripts), "lengths"), outputs_of<MmiOutputs>(outputs),
         {view_of<1>(lm_scores, "lm_scores"), view_of<1>(weights, "weights"), check}, context);
  });
}

MMILoss make_mmi(const Tokens& tokens, nb::handle lm, const std::optional<Lexicon>& lexicon,
                 double den_scale, bool trainable, const Resources& resources) {
  const TokenModel model = either<NgramLm, Fsa>(lm);
  return compute(resources, [&](const Context& context) {
    return MMILoss(tokens, model, {lexicon, den_scale, trainable}, context);
  });
}

nb::object lm_with(const MMILoss& loss, const Input& scores, const Resources& resources) {
  const Vector view = view_of<1>(scores, "lm_scores");
  return std::visit(
      [](const auto& lm) { return nb::cast(lm, nb::rv_policy::copy); },
      compute(resources, [&](const Context& context) { return loss.lm(view, context); }));
}

/// For the benchmarks: the part of a step that builds its numerators, on one thread.
void build_numerators(const MMILoss& loss, const std::vector<std::vector<Label>>& targets) {
  const Context context;
  const detail::Call call("MMILoss", context);
  const auto numerators = detail::MmiAccess::model_of(loss).numerators();
  detail::run_task(call, 0, [&](const detail::Task& task) {
    for (const auto& target : targets) {
      numerators.check(target, &target - targets.data(), call);
      numerators.plan(target, task);
    }
  });
}

}  // namespace

void bind_graph_sums(nb::module_& module) {
  module.def("graph_score", score_graphs);
  module.def("mmi_loss", mmi_loss);
  nb::class_<MMILoss>(module, "MMILoss")
      .def_static("make", make_mmi, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
                  nb::arg())
      .def("lm_scores",
           [](const MMILoss& self) {
             return to_numpy(std::vector(self.lm_scores().begin(), self.lm_scores().end()));
           })
      .def("lm", lm_with)
      .def("build_numerators", build_numerators)
      .def_prop_ro("denominator_slots", [](const MMILoss& self) {
        return detail::MmiAccess::model_of(self).denominator.view().backward.slot_count;
      });
}

}  // namespace pathsum::python
