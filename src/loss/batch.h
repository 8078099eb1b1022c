// Validating what every loss is given: frame scores, their lengths, and targets.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/call.h"
#include "core/host_copies.h"
#include "pathsum/array.h"
#include "pathsum/targets.h"

namespace pathsum::detail {

/// Utterances, frames, classes and an utterance's labels are each counted in an int32.
inline constexpr std::int64_t kLargestCount = (std::int64_t{1} << 31) - (1 << 16);

void check_scores(const Call& call, const Scores& scores);

/// The blank's column, counted from the start.
std::int32_t resolve_blank(const Call& call, std::int64_t blank, std::int64_t classes);

/// The first `frames` frames of one utterance.
Matrix utterance_of(const Scores& scores, std::int64_t utterance, std::int64_t frames);

/// A warning, or null, from a few frames of one utterance on any device.
const char* why_not_log_probabilities(const Matrix& scores, void* stream);

/// Checks the type and size of `log_priors`.
void check_priors(const Call& call, const Vector& priors, std::int64_t classes);
/// For priors on the host. A class that never occurs may well have a prior of zero, so each is
/// checked only where it is used.
void check_prior(const Call& call, const Vector& priors, std::int32_t column);

/// Decides where each small argument is read. Only one that is on the scores' GPU stays there,
/// and not even that if the caller asked for it to be checked.
class Fetcher {
 public:
  Fetcher(const Call& call, Device scores, bool check)
      : stream_(call.context().stream), scores_(scores), check_(check) {}

  template <int Rank>
  View<Rank> operator()(const View<Rank>& view) {
    if (view.device == scores_ && !check_) return view;
    const bool owns_stream = view.device == scores_ || !scores_.is_cuda();
    return copies_.of(view, owns_stream ? stream_ : nullptr);
  }

 private:
  void* stream_;
  Device scores_;
  bool check_;
  HostCopies copies_;
};

/// One count for each utterance.
struct Counts {
  /// Validated. Absent if they are on the GPU, or follow from ids that are.
  std::optional<std::vector<std::int32_t>> on_host;
  /// Not validated.
  std::optional<Vector> on_gpu;
};

Counts read_frame_counts(const Call& call, const Scores& scores,
                         const std::optional<Vector>& lengths, Fetcher& fetch);

/// With scores on the host, every optional member that is on the host is present.
struct Batch {
  Counts frames;
  Counts label_counts;
  /// Validated, and laid end to end. Present if both the ids and their counts are on the host.
  std::optional<std::vector<std::int32_t>> labels;
  /// The ids as given, for a kernel to read when `labels` is absent.
  Matrix ids;
  bool is_concatenated;
};

/// Ids may be floating-point, if they are whole numbers.
Batch read_batch(const Call& call, const Scores& scores, const Targets& targets,
                 const std::optional<Vector>& lengths, std::int32_t blank, Fetcher& fetch);

/// A bound, from what the host knows, on the labels of an utterance that has frames for them all.
std::int64_t most_labels(const Batch& batch, std::int64_t frames);

/// Each utterance's labels. They must be on the host.
std::vector<std::span<const std::int32_t>> split_labels(const Batch& batch);

/// The fewest frames in which CTC can spell each target. Repeats count only where the labels are on
/// the host. Empty if not even their counts are.
std::vector<std::int64_t> frames_needed(const Batch& batch);

/// One warning for all the utterances that are known to have fewer frames than they need.
void warn_if_too_short(const Call& call, const Counts& frames,
                       std::span<const std::int64_t> needed);

/// An optional output with the scores' shape, and their type or that of a loss. Null if it is
/// absent or empty.
MutableScores checked_gradient(const Call& call, const std::optional<MutableScores>& gradient,
                               const Scores& scores);

}  // namespace pathsum::detail
