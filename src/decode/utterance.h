// One utterance being decoded: its frames go in, in any number of parts, and its results come out.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "decode/search.h"

namespace pathsum::detail::decode {

/// What the utterances of one call share.
struct Request {
  std::shared_ptr<const Setup> setup;
  DecodeOptions options;
  std::shared_ptr<const HotwordAutomaton> hotwords;
  bool keeps_lattice;

  Request(const Call& call, const Decoder& decoder, DecodeOptions given, bool wants_lattice);

  /// Throws unless the array could be scores for this decoder.
  void check(const Call& call, const Matrix& scores) const;
  /// Warns, once for the decoder, if the scores are not log-probabilities.
  void warn_if_not_normalised(const Call& call, const Matrix& scores) const;
};

/// A guess, in a `Worker`'s units.
inline double work_to_search(const Matrix& scores) {
  return static_cast<double>(scores.shape[0]) * static_cast<double>(200 + scores.shape[1]);
}

class Utterance {
 public:
  /// The request and the task's budget must outlive it.
  Utterance(const Request& request, const Task& task);

  const Request& request() const { return request_; }
  /// That of the task that made it, which any that feeds or closes it must have too.
  Budget& budget() const { return budget_; }
  Search& search() { return *search_; }
  bool keeps_scores() const { return keeps_scores_; }

  /// Throws unless scores of this shape could come next.
  void check_shape(const Dims<2>& shape, const Call& call) const;
  /// These take scores on the host, and throw if one is NaN or +inf.
  void check_values(const Matrix& scores, const Task& task);
  void feed(const Matrix& scores, const Task& task);
  /// For a frame that has such a score, and is so many after the last that was fed.
  [[noreturn]] void refuse_frame(const Matrix& scores, std::int64_t frame, std::int64_t ahead,
                                 const Call& call) const;

  /// In place of `feed`, for frames that a GPU has searched. They are on the host only if it
  /// `keeps_scores`.
  void absorb(const Leg& leg, const Matrix& scores, const Task& task);

  Hypothesis partial() const;
  /// No more frames will come. After this, the two below may be given any task.
  void close(const Task& task);
  std::vector<Hypothesis> best(const Task& task) const;
  LatticeState take_lattice() { return std::move(lattice_).value(); }

  /// For messages.
  std::optional<std::int64_t> number;
  /// The room that a frame has been found to need there.
  std::int32_t offers_on_gpu = 0;

 private:
  /// Into `row_`. Gives the highest.
  float read_frame(const Matrix& scores, std::int64_t frame, std::int64_t ahead, const Task& task);
  bool is_for_reference() const;

  const Request& request_;
  Budget& budget_;
  std::unique_ptr<Search> search_;
  bool keeps_scores_;
  std::int64_t classes_ = 0;
  Buffer<float> row_;
  Buffer<float> all_scores_;
  std::optional<LatticeState> lattice_;
};

}  // namespace pathsum::detail::decode
