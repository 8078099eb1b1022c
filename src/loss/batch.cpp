#include "loss/batch.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

namespace pathsum::detail {
namespace {

void check_counts(const Call& call, const char* name, const Vector& counts, std::int64_t batch) {
  call.check_view(name, counts);
  if (is_floating(counts.dtype) && counts.size() > 0) {
    call.fail<TypeError>(name, " are ", name_of(counts.dtype), ", but must be integers");
  }
  if (counts.shape[0] != batch) {
    call.fail("there are ", counts.shape[0], " ", name, ", but the scores hold ", batch,
              " utterances; check which axis of the scores is the batch");
  }
}

std::vector<std::int32_t> read_counts(const Call& call, const char* name, const Vector& counts,
                                      std::int64_t most, const char* what_most_counts) {
  std::vector<std::int32_t> values(counts.size());
  for (std::int64_t utterance = 0; utterance < counts.size(); ++utterance) {
    const std::int64_t count = load_integer(counts, utterance);
    if (count < 0 || count > most) {
      call.fail("utterance ", utterance, " has ", name, " ",
                show_element(counts.data, counts.dtype, utterance * counts.strides[0]),
                ", but it must be from 0 to ", most, ", the number of ", what_most_counts);
    }
    values[utterance] = static_cast<std::int32_t>(count);
  }
  return values;
}

std::vector<std::int32_t> count_before_padding(const Matrix& ids) {
  std::vector<std::int32_t> counts(ids.shape[0]);
  for (std::int64_t utterance = 0; utterance < ids.shape[0]; ++utterance) {
    std::int64_t count = ids.shape[1];
    while (count > 0 && load_integer(ids, utterance, count - 1) < 0) --count;
    counts[utterance] = static_cast<std::int32_t>(count);
  }
  return counts;
}

Counts read_label_counts(const Call& call, const Matrix& ids, const Targets& targets,
                         std::int64_t batch, Fetcher& fetch) {
  if (!targets.lengths()) {
    if (ids.device.is_cuda()) return {};
    return {count_before_padding(ids), {}};
  }
  check_counts(call, "target lengths", *targets.lengths(), batch);
  const Vector given = fetch(*targets.lengths());
  if (given.device.is_cuda()) return {{}, given};
  auto counts =
      read_counts(call, "target length", given, ids.shape[1],
                  targets.is_concatenated() ? "ids in the targets" : "columns in the targets");
  const std::int64_t total = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  if (targets.is_concatenated() && total != ids.shape[1]) {
    call.fail("the target lengths add up to ", total, ", but the concatenated targets hold ",
              ids.shape[1], " ids");
  }
  return {std::move(counts), {}};
}

std::string why_not_a_label(std::int64_t id, std::int32_t blank, std::int64_t classes) {
  if (id == blank) {
    return "which is the blank; leave blanks and padding out of the target's length, or set blank";
  }
  if (id < 0) return "which is negative, and so padding; the target's length must end before it";
  return message("but ids must be whole numbers below ", classes, ", the number of classes");
}

std::vector<std::int32_t> read_labels(const Call& call, const Batch& batch,
                                      const std::vector<std::int32_t>& counts, std::int32_t blank,
                                      std::int64_t classes) {
  const Matrix& ids = batch.ids;
  std::vector<std::int32_t> labels;
  labels.reserve(std::accumulate(counts.begin(), counts.end(), std::size_t{0}));
  for (std::int64_t utterance = 0; utterance < std::ssize(counts); ++utterance) {
    const std::int64_t first =
        batch.is_concatenated ? std::ssize(labels) * ids.strides[1] : utterance * ids.strides[0];
    for (std::int64_t position = 0; position < counts[utterance]; ++position) {
      const std::int64_t offset = first + position * ids.strides[1];
      const std::int64_t id = load_integer(ids.data, ids.dtype, offset);
      if (id < 0 || id >= classes || id == blank) {
        call.fail("the target of utterance ", utterance, " holds ",
                  show_element(ids.data, ids.dtype, offset), " at position ", position, ", ",
                  why_not_a_label(id, blank, classes));
      }
      labels.push_back(static_cast<std::int32_t>(id));
    }
  }
  return labels;
}

}  // namespace

void check_scores(const Call& call, const Scores& scores) {
  if (!is_floating(scores.dtype)) {
    call.fail<TypeError>("the scores are ", name_of(scores.dtype),
                         ", but must be float16, bfloat16, float32 or float64");
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (scores.shape[axis] > kLargestCount) {
      call.fail<LimitError>("the scores have shape ", scores.shape, ", but no axis may exceed ",
                            kLargestCount);
    }
  }
  call.check_view("the score array", scores);
}

std::int32_t resolve_blank(const Call& call, std::int64_t blank, std::int64_t classes) {
  if (blank < -classes || blank >= classes) {
    call.fail("blank is ", blank, ", but the scores have ", classes, " classes");
  }
  return static_cast<std::int32_t>(blank < 0 ? blank + classes : blank);
}

Matrix utterance_of(const Scores& scores, std::int64_t utterance, std::int64_t frames) {
  const std::int64_t offset =
      frames == 0 ? 0 : utterance * scores.strides[0] * size_of(scores.dtype);
  return {static_cast<const std::byte*>(scores.data) + offset,
          scores.dtype,
          {frames, scores.shape[2]},
          {scores.strides[1], scores.strides[2]},
          scores.device};
}

const char* why_not_log_probabilities(const Matrix& scores, void* stream) {
  constexpr std::int64_t kSamples = 3;
  if (scores.size() == 0) return nullptr;
  HostCopies copies;
  bool are_probabilities = true;
  std::int64_t far_from_one = 0;
  for (std::int64_t sample = 0; sample < kSamples; ++sample) {
    const std::int64_t offset = sample * scores.shape[0] / kSamples * scores.strides[0];
    const Vector row = copies.of(
        Vector(static_cast<const std::byte*>(scores.data) + offset * size_of(scores.dtype),
               scores.dtype, {scores.shape[1]}, {scores.strides[1]}, scores.device),
        stream);
    double sum = 0;
    double sum_of_exps = 0;
    for (std::int64_t column = 0; column < row.size(); ++column) {
      const double score = load_real(row, column);
      are_probabilities &= score >= 0;
      sum += score;
      if (score > -12) sum_of_exps += std::exp(score);
    }
    are_probabilities &= std::abs(sum - 1) < 0.05;
    // Rounding to whole numbers moves the sum by less than this.
    far_from_one += sum_of_exps < 0.5 || sum_of_exps > 2 ? 1 : 0;
  }
  if (are_probabilities) return "the scores look like probabilities; give their logarithms";
  if (2 * far_from_one < kSamples) return nullptr;
  return "the scores look like logits, not log-probabilities; set from_logits";
}

void check_priors(const Call& call, const Vector& priors, std::int64_t classes) {
  call.check_view("log_priors", priors);
  if (!is_floating(priors.dtype)) {
    call.fail<TypeError>("log_priors is ", name_of(priors.dtype), ", but must be floating-point");
  }
  if (priors.shape[0] != classes) {
    call.fail("log_priors has ", priors.shape[0], " values, but the scores have ", classes,
              " classes");
  }
}

void check_prior(const Call& call, const Vector& priors, std::int32_t column) {
  if (const double prior = load_real(priors, column); !is_finite(prior)) {
    call.fail("log_priors[", column, "] is ", prior,
              ", but must be finite for the blank and the targets' classes; give it a floor");
  }
}

Counts read_frame_counts(const Call& call, const Scores& scores,
                         const std::optional<Vector>& lengths, Fetcher& fetch) {
  const auto frames = static_cast<std::int32_t>(scores.shape[1]);
  if (!lengths) return {std::vector<std::int32_t>(scores.shape[0], frames), {}};
  check_counts(call, "input lengths", *lengths, scores.shape[0]);
  const Vector given = fetch(*lengths);
  if (given.device.is_cuda()) return {{}, given};
  return {read_counts(call, "input length", given, frames, "frames in the scores"), {}};
}

Batch read_batch(const Call& call, const Scores& scores, const Targets& targets,
                 const std::optional<Vector>& lengths, std::int32_t blank, Fetcher& fetch) {
  const Dims<2>& shape = targets.ids().shape;
  call.check_view("the target array", targets.ids());
  if (shape[1] > kLargestCount) {
    call.fail<LimitError>("the targets have ", shape[1], " ids in a row; the limit is ",
                          kLargestCount);
  }
  const std::int64_t target_count =
      targets.is_concatenated() ? targets.lengths().value().shape[0] : shape[0];
  if (target_count != scores.shape[0]) {
    call.fail("there are ", target_count, " targets, but the scores hold ", scores.shape[0],
              " utterances; check which axis of the scores is the batch");
  }

  Batch batch{};
  batch.frames = read_frame_counts(call, scores, lengths, fetch);
  batch.ids = fetch(targets.ids());
  batch.is_concatenated = targets.is_concatenated();
  batch.label_counts = read_label_counts(call, batch.ids, targets, scores.shape[0], fetch);
  if (batch.label_counts.on_host && !batch.ids.device.is_cuda()) {
    batch.labels = read_labels(call, batch, *batch.label_counts.on_host, blank, scores.shape[2]);
  }
  return batch;
}

std::int64_t most_labels(const Batch& batch, std::int64_t frames) {
  const auto& counts = batch.label_counts.on_host;
  if (!counts) return std::min(frames, batch.ids.shape[1]);
  return counts->empty() ? 0 : std::min<std::int64_t>(frames, std::ranges::max(*counts));
}

std::vector<std::span<const std::int32_t>> split_labels(const Batch& batch) {
  std::vector<std::span<const std::int32_t>> lists;
  lists.reserve(batch.label_counts.on_host.value().size());
  const std::int32_t* first = batch.labels.value().data();
  for (const std::int32_t count : batch.label_counts.on_host.value()) {
    lists.emplace_back(first, count);
    first += count;
  }
  return lists;
}

std::vector<std::int64_t> frames_needed(const Batch& batch) {
  if (!batch.label_counts.on_host) return {};
  std::vector<std::int64_t> needed(batch.label_counts.on_host->begin(),
                                   batch.label_counts.on_host->end());
  if (!batch.labels) return needed;
  auto count = needed.begin();
  for (const auto labels : split_labels(batch)) {
    for (std::size_t at = 1; at < labels.size(); ++at)
      *count += labels[at] == labels[at - 1] ? 1 : 0;
    ++count;
  }
  return needed;
}

void warn_if_too_short(const Call& call, const Counts& frames,
                       std::span<const std::int64_t> needed) {
  if (!frames.on_host) return;
  std::string first_case;
  std::int64_t cases = 0;
  for (std::size_t utterance = 0; utterance < needed.size(); ++utterance) {
    const std::int32_t given = (*frames.on_host)[utterance];
    if (needed[utterance] > given && cases++ == 0) {
      first_case = message("utterance ", utterance, " needs at least ", needed[utterance],
                           " frames and has ", given, ", so no path spells its target");
    }
  }
  if (cases == 0) return;
  call.warn(message(first_case, cases > 1 ? message(" (and ", cases - 1, " more like it)") : "",
                    "; drop such utterances, or have the model subsample less"));
}

MutableScores checked_gradient(const Call& call, const std::optional<MutableScores>& gradient,
                               const Scores& scores) {
  if (!gradient) return {};
  const DType real = real_dtype(scores.dtype);
  call.check_output("the gradient", *gradient, scores.shape,
                    gradient->dtype == real ? real : scores.dtype, scores.device);
  return scores.size() > 0 ? *gradient : MutableScores{};
}

}  // namespace pathsum::detail
