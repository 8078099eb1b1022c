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

class Utterance {
 public:
  /// The request and the task's budget must outlive it. `number` is for messages.
  Utterance(const Request& request, std::optional<std::int64_t> number, const Task& task);

  /// These two take scores on the host, and throw if one is NaN or +inf.
  void feed(const Matrix& scores, const Task& task);
  void check_values(const Matrix& scores, const Task& task);

  Hypothesis partial() const;
  std::vector<Hypothesis> finish(const Task& task) &&;
  LatticeState finish_lattice(const Task& task) &&;

 private:
  /// Into `row_`. Gives the highest.
  float read_frame(const Matrix& scores, std::int64_t frame, std::int64_t frames_before,
                   const Task& task);

  const Request& request_;
  std::optional<std::int64_t> number_;
  std::unique_ptr<Search> search_;
  bool keeps_scores_;
  Buffer<float> row_;
  Buffer<float> all_scores_;
};

}  // namespace pathsum::detail::decode
