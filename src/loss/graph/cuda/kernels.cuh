// The kernels of a graph sum, in the order that they run on each group of utterances.
#pragma once

#include <cstddef>
#include <cstdint>

#include "loss/graph/cuda/machine.cuh"
#include "loss/graph/terms.h"

namespace pathsum::detail::graph {

/// Arrays of one size, one for each plan or each utterance of a group.
struct Shelves {
  std::byte* first;
  std::int64_t bytes;

  template <class T>
  PATHSUM_DEVICE T* of(std::int64_t member) const {
    return reinterpret_cast<T*>(first + member * bytes);
  }
};

/// A group of consecutive utterances that fit in memory together. Every view is on the GPU.
struct Job {
  Problem problem;
  Vector frame_counts;
  std::int64_t first_utterance;
  std::int64_t members;

  bool is_shared;
  const PlanView* plans;  ///< for the whole batch
  Shifts* shifts;         ///< this and the next three are for each of the group's plans
  Shelves values;
  Shelves term_counts;
  Shelves weights;

  Status* statuses;  ///< this and the next two are for each of its utterances
  Shelves slot_counts;
  Shelves trellises;

  PATHSUM_INLINE std::int64_t plan_count() const { return is_shared ? 1 : members; }
  PATHSUM_DEVICE const PlanView& plan(std::int64_t index) const {
    return plans[is_shared ? 0 : first_utterance + index];
  }
};

inline constexpr int kThreads = 256;

PATHSUM_DEVICE std::int64_t grid_thread() {
  return gpu::block_index() * kThreads + gpu::thread_index();
}

struct Clear {
  static constexpr int kMaxThreads = kThreads;

  MutableVector array;

  PATHSUM_DEVICE void operator()() const {
    if (grid_thread() < array.shape[0]) store_real(array, grid_thread(), 0);
  }
};

/// A block for each plan.
struct Evaluate {
  static constexpr int kMaxThreads = 1024;
  using Shared = Folds;

  Job job;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const std::int64_t index = gpu::block_index();
    const Shifts shifts = evaluate(Block(shared), job.plan(index), job.problem.parameters,
                                   job.problem.semiring, job.values.of<double>(index));
    if (Block::is_leader()) job.shifts[index] = shifts;
  }
};

/// A thread for each slot of each plan.
template <class Numbers>
struct FillWeights {
  static constexpr int kMaxThreads = kThreads;

  Job job;
  std::int64_t blocks_a_plan;

  PATHSUM_DEVICE void operator()() const {
    const std::int64_t index = gpu::block_index() / blocks_a_plan;
    const std::int64_t at = grid_thread() - index * blocks_a_plan * kThreads;
    const PlanView& plan = job.plan(index);
    const std::int64_t in_forward = at - plan.backward.slot_count;
    if (in_forward >= plan.forward.slot_count) return;
    const Slot slot = in_forward < 0 ? plan.backward.slots[at] : plan.forward.slots[in_forward];
    const double score = shifted_score(slot, job.values.of<double>(index), job.shifts[index]);
    job.weights.of<Cell<Numbers>>(index)[at] =
        Numbers::exp(static_cast<typename Numbers::Real>(score));
  }
};

/// A block for each utterance, which leaves at once unless this tier is its turn.
template <class Numbers>
struct Solve {
  /// Doubles need more registers than 1,024 threads could have.
  static constexpr int kMaxThreads = 512;
  struct Shared {
    Folds folds;
    PlanView plan;
  };

  Job job;
  std::int64_t window;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const Problem& problem = job.problem;
    const std::int64_t member = gpu::block_index();
    const std::int64_t index = job.is_shared ? 0 : member;
    const Tier first = first_tier(problem, job.plan(index));
    if (Numbers::kTier < first) return;
    if (Numbers::kTier > first && job.statuses[member] != Status::imprecise) return;
    if (Block::is_leader()) shared.plan = job.plan(index);
    Block::sync();

    const std::int64_t utterance = job.first_utterance + member;
    Weights weights{job.weights.of<void>(index), job.shifts[index]};
    std::int64_t frames = load_integer(job.frame_counts, utterance);
    if (frames < 0 || frames > problem.scores.shape[1]) {
      frames = problem.scores.shape[1];
      weights.shifts.final = kNaN<double>;
    }
    BlockMachine<Numbers> machine(shared.folds);
    Solver solver(machine, problem, shared.plan, weights,
                  Extent{1, frames, window, problem.needs_derivatives()},
                  Arena(job.trellises.of<void>(member)),
                  problem.needs_counts() ? job.slot_counts.of<double>(member) : nullptr);
    const Status status = solver.solve({{{utterance, frames}}})[0].status;
    if (Block::is_leader()) job.statuses[member] = status;
  }
};

/// For a shared plan: adds the other utterances' counts to the first's, a thread for each slot.
struct AddCounts {
  static constexpr int kMaxThreads = kThreads;

  Job job;

  PATHSUM_DEVICE void operator()() const {
    const std::int64_t slot = grid_thread();
    if (slot >= job.plan(0).backward.slot_count) return;
    double sum = 0;
    for (std::int64_t member = 0; member < job.members; ++member) {
      sum += job.slot_counts.of<double>(member)[slot];
    }
    job.slot_counts.of<double>(0)[slot] = sum;
  }
};

/// A block for each plan.
struct CountTerms {
  static constexpr int kMaxThreads = 1024;
  using Shared = Folds;

  Job job;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const std::int64_t index = gpu::block_index();
    count_terms(Block(shared), job.plan(index), job.values.of<double>(index), job.problem.semiring,
                job.slot_counts.of<double>(index), job.term_counts.of<double>(index));
  }
};

/// One block, which takes the plans in order, since they may share parameters.
struct AddToParameters {
  static constexpr int kMaxThreads = 1024;
  using Shared = Folds;

  Job job;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    for (std::int64_t index = 0; index < job.plan_count(); ++index) {
      add_to_parameters(Block(shared), job.plan(index), job.term_counts.of<double>(index),
                        job.problem.parameter_gradient);
    }
  }
};

}  // namespace pathsum::detail::graph
