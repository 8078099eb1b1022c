// CTC's entry points: they validate, and choose a back end.
#include <algorithm>

#include "core/isa.h"
#include "core/strides.h"
#include "loss/batch.h"
#include "loss/ctc/backends.h"
#include "loss/ctc/phases.h"
#include "pathsum/ctc.h"

namespace pathsum::detail::ctc {
namespace {

constexpr const char* kOperation = "ctc_loss";

Vector read_priors(const Call& call, const Vector& priors, const Problem& problem,
                   const Batch& batch, Fetcher& fetch) {
  check_priors(call, priors, problem.classes());
  const Vector fetched = fetch(priors);
  if (fetched.device.is_cuda()) return fetched;
  const auto check_used = [&](std::int32_t column) { check_prior(call, fetched, column); };
  check_used(problem.blank);
  if (batch.labels) std::ranges::for_each(*batch.labels, check_used);
  return fetched;
}

void run(const Call& call, const Scores& scores, const Targets& targets,
         const std::optional<Vector>& lengths, const CtcOptions& options, const Results& results) {
  Problem problem{.scores = scores,
                  .blank = resolve_blank(call, options.blank, scores.shape[2]),
                  .from_logits = options.from_logits,
                  .log_priors = {}};
  Fetcher fetch(call, scores.device, options.check);
  const Batch batch = read_batch(call, scores, targets, lengths, problem.blank, fetch);
  if (options.log_priors) {
    problem.log_priors = read_priors(call, *options.log_priors, problem, batch, fetch);
  }
  const bool is_reduced = results.reduction != Reduction::none;
  call.check_output("the loss array", results.loss, {is_reduced ? 1 : problem.batch()},
                    real_dtype(scores.dtype), scores.device);
  if (results.tape.index != nullptr &&
      results.tape.width < std::min(problem.classes(), most_labels(batch, problem.frames()) + 1)) {
    call.fail("the tape is too narrow");
  }
  warn_if_too_short(call, batch.frames, frames_needed(batch));

  if (scores.device.is_cuda()) {
    forward_cuda(call, problem, batch, results);
  } else if (reference_is_active() && !is_reduced && results.tape.index == nullptr) {
    forward_reference(call, problem, batch, results);
  } else {
    forward_cpu(call, problem, batch, results);
  }
}

Tape open_tape(const Call& call, const TapeArrays& arrays, const Scores& scores) {
  const std::int64_t batch = scores.shape[0];
  const std::int64_t frames = scores.shape[1];
  const std::int64_t width = arrays.index.shape[1] - Tape::kHeaderWords;
  call.check_output("the tape", arrays.occupancy, {batch, frames, width + Tape::kSoftmaxParts},
                    real_dtype(scores.dtype), scores.device);
  call.check_output("the tape's index", arrays.index, {batch, width + Tape::kHeaderWords},
                    DType::int32, scores.device);
  if (!is_contiguous(arrays.occupancy) || !is_contiguous(arrays.index)) {
    call.fail("the tape is not contiguous");
  }
  return {arrays.occupancy.data, static_cast<std::int32_t*>(arrays.index.data), frames, width};
}

}  // namespace

void forward(const Scores& scores, const Targets& targets, const std::optional<Vector>& lengths,
             const CtcOptions& options, Reduction reduction, bool zero_infinity,
             const MutableVector& loss, const std::optional<TapeArrays>& tape,
             const Context& context) {
  const Call call(kOperation, context);
  check_scores(call, scores);
  Results results{.loss = loss, .reduction = reduction, .zero_infinity = zero_infinity};
  if (tape) results.tape = open_tape(call, *tape, scores);
  run(call, scores, targets, lengths, options, results);
}

void backward(const std::optional<Scores>& logits, const TapeArrays& tape, const Vector& upstream,
              Reduction reduction, const MutableScores& gradient, const Context& context) {
  const Call call(kOperation, context);
  const Scores like = logits.value_or(gradient);
  check_scores(call, like);
  call.check_output("the gradient", gradient, like.shape, like.dtype, like.device);
  call.check_view("the upstream gradient", upstream);
  if (upstream.size() != (reduction == Reduction::none ? like.shape[0] : 1) ||
      upstream.device != like.device || !is_floating(upstream.dtype)) {
    call.fail("the upstream gradient does not match the loss");
  }
  const Backward work{logits.value_or(Scores{}), open_tape(call, tape, gradient), upstream,
                      reduction, gradient};
  if (gradient.size() == 0) return;
  gradient.device.is_cuda() ? backward_cuda(call, work) : backward_cpu(call, work);
}

}  // namespace pathsum::detail::ctc

void pathsum::ctc_loss(const Scores& scores, const Targets& targets,
                       const std::optional<Vector>& lengths, const CtcOutputs& outputs,
                       const CtcOptions& options, const Context& context) {
  const detail::Call call(detail::ctc::kOperation, context);
  detail::check_scores(call, scores);
  if (detail::is_floating(targets.ids().dtype) && targets.ids().size() > 0) {
    call.fail<TypeError>("the targets are ", detail::name_of(targets.ids().dtype),
                         ", but must be integers");
  }
  detail::ctc::Results results{.loss = outputs.losses};
  if (outputs.gradient) {
    call.check_output("the gradient", *outputs.gradient, scores.shape, scores.dtype, scores.device);
    if (scores.size() > 0) results.gradient = *outputs.gradient;
  }
  detail::ctc::run(call, scores, targets, lengths, options, results);
}
