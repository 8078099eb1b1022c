#include "align/entry.h"

#include <algorithm>
#include <cmath>

#include "core/isa.h"
#include "loss/batch.h"

namespace pathsum::detail::alignment {
namespace {

std::vector<double> read_priors(const Call& call, const Problem& problem, const Vector& given,
                                std::span<const Utterance> batch) {
  check_priors(call, given, problem.scores.shape[2]);
  Fetcher fetch(call, problem.scores.device, true);
  const Vector on_host = fetch(given);
  for (const Utterance& utterance : batch) {
    for (const Label column : utterance.chain.columns) check_prior(call, on_host, column);
  }
  std::vector<double> priors;
  for (std::int64_t column = 0; column < on_host.size(); ++column) {
    // No wildcard should choose a class that never occurs.
    const double prior = load_real(on_host, column);
    priors.push_back(is_finite(prior) ? prior : kInfinity<double>);
  }
  return priors;
}

[[noreturn]] void explain_failure(const Call& call, Problem problem, std::int64_t index,
                                  const Utterance& utterance) {
  HostCopies copies;
  const Matrix scores =
      copies.of(utterance_of(problem.scores, index, utterance.frames), call.context().stream);
  std::vector<Label> columns = utterance.chain.columns;
  for (Label column = 0; column < scores.shape[1] && problem.reads_whole_frames(); ++column)
    columns.push_back(column);
  for (std::int64_t frame = 0; frame < utterance.frames; ++frame) {
    bool is_possible = problem.finds_best_tokens;
    for (const Label column : columns) {
      const double score = load_real(scores.data, scores.dtype,
                                     frame * scores.strides[0] + column * scores.strides[1]);
      is_possible |= score > -kInfinity<double>;
      if (score < kInfinity<double>) continue;
      call.fail("utterance ", index, ", frame ", frame, ", class ", column, " has the score ",
                score, ", but it must be finite or -inf");
    }
    if (!is_possible) {
      call.fail("utterance ", index, " has no path: at frame ", frame,
                ", the blank and all the transcript's classes score -inf");
    }
  }
  call.fail("utterance ", index,
            " has no path with a finite score that spells its transcript; give its scores a floor");
}

std::vector<std::int64_t> durations_of(std::span<const TokenSpan> tokens, std::int64_t frames) {
  std::vector<std::int64_t> durations(tokens.size());
  std::int64_t start = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const std::int64_t end =
        at + 1 == tokens.size() ? frames : ceil_div(tokens[at].end + tokens[at + 1].start, 2);
    durations[at] = end - std::exchange(start, end);
  }
  return durations;
}

}  // namespace

void find_paths(const Call& call, Problem problem, const std::optional<Vector>& log_priors,
                std::span<Utterance> batch) {
  const std::vector<double> priors =
      log_priors ? read_priors(call, problem, *log_priors, batch) : std::vector<double>();
  if (log_priors) problem.priors = priors.data();
  for (std::size_t at = 0; at < batch.size(); ++at) {
    const std::int64_t needed = batch[at].chain.frames_needed();
    if (needed <= batch[at].frames) continue;
    call.fail("utterance ", at, " needs at least ", needed, " frames and has ", batch[at].frames,
              ", so its transcript is too long; check that the two belong together");
  }

  if (problem.scores.device.is_cuda()) {
    solve_cuda(call, problem, batch);
  } else if (reference_is_active()) {
    solve_reference(call, problem, batch);
  } else {
    solve_cpu(call, problem, batch);
  }
  for (std::int64_t at = 0; at < std::ssize(batch); ++at) {
    if (!is_finite(batch[at].score)) explain_failure(call, problem, at, batch[at]);
  }
}

Alignment alignment_of(const Utterance& utterance, Label blank) {
  const std::vector<Step>& steps = utterance.steps;
  Alignment alignment;
  alignment.score = utterance.score;
  alignment.path.resize(steps.size());
  std::ranges::transform(steps, alignment.path.begin(), &Step::column);
  alignment.tokens.reserve(utterance.chain.labels.size());
  for (std::int64_t start = 0, end = 0; start < utterance.frames; start = end) {
    const Label column = steps[start].column;
    double sum = 0;
    while (end < utterance.frames && steps[end].column == column)
      sum += steps[end++].log_probability;
    if (column == blank) continue;
    alignment.tokens.push_back(
        {column, start, end, std::exp(sum / static_cast<double>(end - start))});
  }
  alignment.durations = durations_of(alignment.tokens, utterance.frames);
  return alignment;
}

bool warn_if_not_normalised(const Call& call, const Scores& scores,
                            std::span<const Utterance> batch) {
  const auto first = std::ranges::find_if(batch, &Utterance::frames);
  if (first == batch.end()) return false;
  const char* warning = why_not_log_probabilities(
      utterance_of(scores, first - batch.begin(), first->frames), call.context().stream);
  if (warning != nullptr) call.warn(warning);
  return warning != nullptr;
}

std::vector<Alignment> align_ids(const Call& call, const Scores& scores, const Targets& targets,
                                 const std::optional<Vector>& lengths, const AlignOptions& options,
                                 bool may_warn) {
  check_scores(call, scores);
  const Problem problem{scores, resolve_blank(call, options.blank, scores.shape[2]),
                        options.from_logits};
  Fetcher fetch(call, scores.device, true);
  const Batch given = read_batch(call, scores, targets, lengths, problem.blank, fetch);
  std::vector<Utterance> batch;
  for (const auto labels : split_labels(given))
    batch.push_back(
        {Chain::plain(labels, problem.blank), given.frames.on_host.value()[batch.size()]});
  find_paths(call, problem, options.log_priors, batch);
  if (may_warn && !options.from_logits) warn_if_not_normalised(call, scores, batch);

  std::vector<Alignment> alignments;
  alignments.reserve(batch.size());
  for (const Utterance& utterance : batch)
    alignments.push_back(alignment_of(utterance, problem.blank));
  return alignments;
}

}  // namespace pathsum::detail::alignment

std::vector<pathsum::Alignment> pathsum::align(const Scores& scores, const Targets& targets,
                                               const std::optional<Vector>& lengths,
                                               const AlignOptions& options,
                                               const Context& context) {
  return detail::alignment::align_ids({"align", context}, scores, targets, lengths, options, true);
}
