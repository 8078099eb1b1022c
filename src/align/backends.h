// The three versions of alignment. Their arguments have been validated, but for the scores' values.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "align/problem.h"
#include "core/call.h"

namespace pathsum::detail::alignment {

struct Utterance {
  Chain chain;
  std::int64_t frames;

  // A back end fills these. The score is NaN if a frame's summary is, and the steps mean nothing
  // unless it is finite.
  std::vector<Step> steps = {};
  double score = 0;
};

void solve_reference(const Call& call, const Problem& problem, std::span<Utterance> batch);
void solve_cpu(const Call& call, const Problem& problem, std::span<Utterance> batch);
/// `problem.priors` is on the host.
void solve_cuda(const Call& call, const Problem& problem, std::span<Utterance> batch);

}  // namespace pathsum::detail::alignment
