// The three versions of CTC. Their arguments have been validated, as far as the host can.
#pragma once

#include "core/call.h"
#include "loss/batch.h"
#include "loss/ctc/problem.h"

namespace pathsum::detail::ctc {

/// For a loss that runs CTC on part of its batch, so that a LimitError speaks of the whole call.
struct Caller {
  std::int64_t held_bytes = 0;  ///< of the memory limit
  std::int64_t first_utterance = 0;
};

/// Fills no tape and reduces nothing.
void forward_reference(const Call& call, const Problem& problem, const Batch& batch,
                       const Results& results);

void forward_cpu(const Call& call, const Problem& problem, const Batch& batch,
                 const Results& results, const Caller& caller = {});
void backward_cpu(const Call& call, const Backward& backward);

/// `problem.log_priors` may be on the host.
void forward_cuda(const Call& call, const Problem& problem, const Batch& batch,
                  const Results& results, const Caller& caller = {});
void backward_cuda(const Call& call, const Backward& backward);

}  // namespace pathsum::detail::ctc
