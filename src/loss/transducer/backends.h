// The three versions of the transducer. Their arguments have been validated, as far as the host
// can, and no batch is empty. `held_bytes` of the memory limit are already in use.
#pragma once

#include <cstdint>

#include "core/call.h"
#include "loss/transducer/gradient.h"
#include "loss/transducer/problem.h"

namespace pathsum::detail::transducer {

void forward_reference(const Problem& problem);
void backward_reference(const Backward& backward);

void forward_cpu(const Call& call, const Problem& problem, std::int64_t held_bytes);
void backward_cpu(const Call& call, const Backward& backward);

/// The ids, and the grid's arrays, may be on the host.
void forward_cuda(const Call& call, const Problem& problem, std::int64_t held_bytes);
void backward_cuda(const Call& call, const Backward& backward);

/// Throws a LimitError unless the least that one utterance needs fits the memory limit.
void require_memory(const Call& call, const Grid& grid, std::int64_t bytes);

}  // namespace pathsum::detail::transducer
