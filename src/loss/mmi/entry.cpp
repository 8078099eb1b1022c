// `MMILoss`: it validates, builds the numerators, and joins their sums to the denominator's.
//
// The numerators go first, since an impossible one gives its utterance no weight. Their gradient is
// held apart, so that the difference from the denominator's is rounded only once.
#include <algorithm>

#include "core/strides.h"
#include "core/workspace.h"
#include "fsa/operation.h"
#include "lang/token_table.h"
#include "loss/ctc/backends.h"
#include "loss/graph/arguments.h"
#include "loss/mmi/model.h"
#include "loss/mmi/steps.h"

namespace pathsum {
namespace detail::mmi {
namespace {

constexpr const char* kOperation = "MMILoss";

/// More of the numerators' gradient than this is held a few utterances at a time.
constexpr std::int64_t kLargestBase = std::int64_t{256} << 20;

using Lists = std::vector<std::span<const Label>>;

Counts some_of(const Counts& counts, std::int64_t first, std::int64_t count) {
  if (counts.on_gpu) return {{}, slice(*counts.on_gpu, 0, first, count)};
  const auto begin = counts.on_host.value().begin() + first;
  return {std::vector(begin, begin + count), {}};
}

/// The targets on the host, with the frame counts wherever they may stay.
Batch read_targets(const Call& call, const MmiModel& model, const Scores& scores,
                   const Targets& targets, const std::optional<Vector>& lengths, Fetcher& fetch) {
  if (is_floating(targets.ids().dtype) && targets.ids().size() > 0) {
    call.fail<TypeError>("the targets are ", name_of(targets.ids().dtype),
                         ", but must be integers");
  }
  Fetcher to_host(call, scores.device, true);
  Scores of_ids = scores;
  if (model.options.lexicon) of_ids.shape[2] = kLargestCount;
  Batch batch = read_batch(call, of_ids, targets, {},
                           model.options.lexicon ? -1 : model.tokens.blank(), to_host);
  batch.ids = {};
  batch.frames = read_frame_counts(call, scores, lengths, fetch);
  return batch;
}

/// Builds them in parallel, and warns of those that no path can spell.
std::vector<graph::Plan> numerator_plans(const Call& call, const MmiModel& model,
                                         const Batch& batch) {
  constexpr double kWorkForAWord = 5000;
  constexpr double kWorkForAToken = 200;
  const Numerators numerators = model.numerators();
  const Lists targets = split_labels(batch);
  for (std::int64_t at = 0; at < std::ssize(targets); ++at) numerators.check(targets[at], at, call);

  std::vector<graph::Plan> plans(targets.size());
  std::vector<std::int64_t> needed = frames_needed(batch);
  const double work = static_cast<double>(batch.labels.value().size()) *
                      (numerators.lexicon ? kWorkForAWord : kWorkForAToken);
  Budget budget(call);
  for_each_member(budget, std::ssize(targets), false, work, [&](std::int64_t at, const Task& task) {
    if (numerators.lexicon && batch.frames.on_host) {
      needed[at] = numerators.frames_needed(targets[at], (*batch.frames.on_host)[at], task);
    }
    graph::Plan plan = numerators.plan(targets[at], task);
    budget.take(plan.bytes(), "the numerators");
    plans[at] = std::move(plan);
  });
  warn_if_too_short(call, batch.frames, needed);
  if (const auto plan = std::ranges::find_if_not(plans, &graph::Plan::has_path);
      plan != plans.end()) {
    call.warn(message("the language model gives no probability to the target of utterance ",
                      plan - plans.begin(), ", so its loss is infinite"));
  }
  return plans;
}

/// Some consecutive utterances, with their working memory.
class Part {
 public:
  /// `held_bytes` are taken already.
  Part(const Call& call, const MmiModel& model, const graph::Problem& whole, const Batch& batch,
       std::int64_t first, std::int64_t count, std::int64_t held_bytes)
      : call_(call),
        model_(model),
        problem_(whole),
        first_(first),
        count_(count),
        frames_(some_of(batch.frames, first, count)),
        tape_width_(
            std::min(whole.scores.shape[2], most_labels(batch, whole.scores.shape[1]) + 1)) {
    problem_.scores = slice(whole.scores, 0, first, count);
    problem_.totals = slice(whole.totals, 0, first, count);
    problem_.weights = slice(whole.weights, 0, first, count);
    if (whole.needs_gradient()) problem_.gradient = slice(whole.gradient, 0, first, count);
    Arena arena;
    divide(arena);
    bytes_ = arena.used();
    held_bytes_ = held_bytes + bytes_ + Workspace::kOverhead;
  }

  std::int64_t bytes() const { return bytes_; }

  void run(const Batch& batch, std::span<const graph::Plan> numerators) {
    const Device device = problem_.scores.device;
    call_.require_memory(held_bytes_ + 1, [&] { return "the numerators' gradient"; });
    const Workspace workspace(call_, bytes_, device);
    Arena arena(workspace.data());
    divide(arena);

    if (uses_ctc()) align(batch);
    mmi::run(call_, device, Gate{count_, problem_.weights, ctc_losses_, weights_});
    sum_numerators(numerators.subspan(first_, count_));
    mmi::run(call_, device, Gate{count_, of_each(weights_), numerators_, weights_});
    if (uses_ctc() && problem_.needs_gradient()) {
      const ctc::Backward backward{{}, tape_, of_each(weights_), ctc::Reduction::none, base_};
      device.is_cuda() ? ctc::backward_cuda(call_, backward) : ctc::backward_cpu(call_, backward);
    }
    sum_denominator();
    mmi::run(call_, device,
             Conclusion{count_, ctc_losses_, numerators_, denominators_, model_.options.den_scale,
                        problem_.totals});
  }

 private:
  bool uses_ctc() const { return !model_.options.lexicon; }
  MutableVector of_each(double* values) const { return {values, {count_}, problem_.scores.device}; }

  void divide(Arena& arena) {
    ctc_losses_ = uses_ctc() ? arena.take<double>(count_) : nullptr;
    weights_ = arena.take<double>(count_);
    numerators_ = arena.take<double>(count_);
    denominators_ = arena.take<double>(count_);
    if (!problem_.needs_gradient()) return;
    const Scores& scores = problem_.scores;
    const DType real = real_dtype(scores.dtype);
    base_ = {arena.take<std::byte>(scores.size() * size_of(real)), real, scores.shape,
             scores.device};
    if (!uses_ctc()) return;
    const std::int64_t tape_row = (tape_width_ + ctc::Tape::kSoftmaxParts) * size_of(real);
    tape_ = {arena.take<std::byte>(count_ * scores.shape[1] * tape_row),
             arena.take<std::int32_t>(count_ * (tape_width_ + ctc::Tape::kHeaderWords)),
             scores.shape[1], tape_width_};
  }

  void align(const Batch& whole) const {
    const Lists targets = split_labels(whole);
    const Label* begin = targets[first_].data();
    const std::span<const Label> last = targets[first_ + count_ - 1];
    Batch batch{.frames = frames_,
                .label_counts = some_of(whole.label_counts, first_, count_),
                .labels = std::vector(begin, last.data() + last.size()),
                .ids = {},
                .is_concatenated = true};
    batch.ids = Matrix(batch.labels->data(), {1, batch.labels->size()});
    const ctc::Caller caller{held_bytes_, first_};
    const ctc::Problem problem{problem_.scores, model_.tokens.blank(), false, {}};
    const ctc::Results results{.loss = of_each(ctc_losses_), .tape = tape_};
    problem.scores.device.is_cuda() ? ctc::forward_cuda(call_, problem, batch, results, caller)
                                    : ctc::forward_cpu(call_, problem, batch, results, caller);
  }

  void sum_numerators(std::span<const graph::Plan> plans) const {
    graph::Problem problem = problem_;
    problem.totals = of_each(numerators_);
    problem.weights = of_each(weights_);
    problem.scale = -1;
    problem.gradient = uses_ctc() ? MutableScores{} : base_;
    problem.clears_parameter_gradient = first_ == 0;
    if (uses_ctc()) problem.scores.shape[1] = 0;
    const Counts no_frames{std::vector<std::int32_t>(count_), {}};
    graph::sum(call_, problem, {plans, uses_ctc() ? no_frames : frames_, false, held_bytes_});
  }

  void sum_denominator() const {
    graph::Problem problem = problem_;
    problem.totals = of_each(denominators_);
    problem.weights = of_each(weights_);
    problem.scale = model_.options.den_scale;
    problem.base = base_;
    problem.clears_parameter_gradient = false;
    graph::sum(call_, problem, {{&model_.denominator, 1}, frames_, true, held_bytes_});
  }

  const Call& call_;
  const MmiModel& model_;
  graph::Problem problem_;
  std::int64_t first_;
  std::int64_t count_;
  Counts frames_;
  std::int64_t tape_width_;
  std::int64_t bytes_ = 0;
  std::int64_t held_bytes_ = 0;

  double* ctc_losses_ = nullptr;
  double* weights_ = nullptr;
  double* numerators_ = nullptr;
  double* denominators_ = nullptr;
  MutableScores base_;
  ctc::Tape tape_;
};

void run_in_parts(const Call& call, const MmiModel& model, const graph::Problem& problem,
                  const Batch& batch) {
  const std::vector<graph::Plan> numerators = numerator_plans(call, model, batch);
  std::int64_t held_bytes = 0;
  for (const graph::Plan& plan : numerators)
    held_bytes += problem.scores.device.is_cuda() ? 0 : plan.bytes();
  const auto part = [&](std::int64_t first, std::int64_t count) {
    return Part(call, model, problem, batch, first, count, held_bytes);
  };
  const std::int64_t budget = std::min(kLargestBase, call.context().memory_limit / 4);
  std::int64_t size = problem.batch();
  while (size > 1 && part(0, size).bytes() > budget) size = ceil_div(size, 2);
  for (;; size = ceil_div(size, 2)) {
    try {
      for (std::int64_t first = 0; first < problem.batch(); first += size) {
        part(first, std::min(size, problem.batch() - first)).run(batch, numerators);
      }
      return;
    } catch (const LimitError&) {
      // Smaller parts leave more for the sums. The first part starts every result afresh.
      if (size == 1) throw;
    }
  }
}

void check_lm_scores(const Call& call, const MmiModel& model, const Vector& scores) {
  graph::check_parameters(call, "lm_scores", scores,
                          [&](std::int64_t at) { return model.lm->scores()[at] != kImpossible; });
}

}  // namespace
}  // namespace detail::mmi

using namespace detail;
using namespace detail::mmi;

MMILoss::MMILoss(const Tokens& tokens, const TokenModel& lm, const MmiOptions& options,
                 const Context& context) {
  const Call call(kOperation, context);
  if (!(options.den_scale >= 0 && is_finite(options.den_scale))) {
    call.fail("den_scale is ", options.den_scale, ", but must be a finite number from 0 up");
  }
  if (options.lexicon && !(options.lexicon->tokens() == tokens)) {
    call.fail("the lexicon was made with other tokens; read it with these");
  }
  model_ = run_task(call, 1e8, [&](const Task& task) {
    auto model = std::make_shared<MmiModel>(
        MmiModel{tokens,
                 options,
                 std::visit([&](const auto& given) { return token_lm(given, tokens, task); }, lm),
                 {}});
    model->denominator = graph::Plan(model->lm->denominator(model->numerators().parameters, task),
                                     graph::Shape::any, task);
    return model;
  });
}

std::span<const float> MMILoss::lm_scores() const { return model_->lm->scores(); }

TokenModel MMILoss::lm(const Vector& lm_scores, const Context& context) const {
  const Call call("MMILoss.lm", context);
  std::vector<float> scores(this->lm_scores().begin(), this->lm_scores().end());
  graph::check_floating(call, "lm_scores", lm_scores, std::ssize(scores), "scores in the model");
  Fetcher fetch(call, Device::cpu(), true);
  const Vector given = fetch(lm_scores);
  check_lm_scores(call, *model_, given);
  for (std::int64_t at = 0; at < given.size(); ++at) {
    if (scores[at] != kImpossible) scores[at] = static_cast<float>(load_real(given, at));
  }
  return run_task(call, 0, [&](const Task& task) { return model_->lm->with_scores(scores, task); });
}

void MMILoss::operator()(const Scores& scores, const Targets& targets,
                         const std::optional<Vector>& lengths, const MmiOutputs& outputs,
                         const MmiCallOptions& options, const Context& context) const {
  const Call call(kOperation, context);
  const MmiModel& model = *model_;
  check_scores(call, scores);
  TokenTable::of(model.tokens).check_classes(scores.shape[2], call);
  if (!model.options.trainable && (options.lm_scores || outputs.lm_gradient)) {
    call.fail("the language model's scores are fixed; make the loss with trainable set");
  }
  Fetcher fetch(call, scores.device, options.check);
  const Batch batch = read_targets(call, model, scores, targets, lengths, fetch);
  const graph::Problem problem =
      graph::checked_problem(call, scores, outputs.losses, outputs.gradient, options.weights,
                             {"lm_scores", "scores in the model", std::ssize(lm_scores()),
                              options.lm_scores, outputs.lm_gradient},
                             fetch);
  check_lm_scores(call, model, problem.parameters);

  const graph::Work denominator{{&model.denominator, 1}, batch.frames, true};
  graph::check_convergence(call, problem, denominator);
  if (problem.batch() == 0) {
    graph::sum(call, problem, denominator);
  } else {
    run_in_parts(call, model, problem, batch);
  }
}

}  // namespace pathsum
