// The versions of a graph sum. Their arguments have been validated, as far as the host can.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/call.h"
#include "loss/batch.h"
#include "loss/graph/plan.h"
#include "loss/graph/problem.h"

namespace pathsum::detail::graph {

/// What the host has for a problem.
struct Work {
  /// One for the whole batch, or one for each utterance.
  std::span<const Plan> plans;
  const Counts& frames;
  /// Whether the one plan lasts beyond this call, so that a GPU should keep its copy.
  bool is_lasting = false;
  /// The part of the memory limit that the caller has taken.
  std::int64_t held_bytes = 0;

  bool is_shared() const { return plans.size() == 1; }
  const PlanView& plan(std::int64_t utterance) const {
    return plans[is_shared() ? 0 : utterance].view();
  }
};

/// On the scores' device.
void sum(const Call& call, const Problem& problem, const Work& work);

void sum_cpu(const Call& call, const Problem& problem, const Work& work);
/// `problem.parameters` may be on the host.
void sum_cuda(const Call& call, const Problem& problem, const Work& work);

/// It takes the automata themselves, on the host, and shares nothing with the others.
void sum_reference(const Call& call, const Problem& problem, const Fsa& graphs,
                   std::span<const std::int32_t> frames);

/// For a LimitError.
inline std::string describe_sum(const PlanView& plan, std::int64_t frames) {
  return message("the sum over ", frames, " frames and a graph of ", plan.nodes, " states");
}

}  // namespace pathsum::detail::graph
