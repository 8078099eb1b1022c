// The kernels of the sum over paths. Only the sweeps are serial, so they have no exp to wait for.
#pragma once

#include <cstdint>

#include "core/cuda/launch.cuh"
#include "loss/transducer/recursion.h"

namespace pathsum::detail::transducer {

using Weight = Wide<double>;

/// The sum for a group of utterances, its members. Arrays of nodes are [member, step, label].
struct Trellis {
  static constexpr int kMaxThreads = 256;

  Problem problem;
  std::int64_t first_utterance;
  ArcPair<Weight*> weights;
  Weight* alphas;
  Weight* betas;
  Status* statuses;

  PATHSUM_INLINE std::int64_t width() const { return problem.grid.most_labels + 1; }
  PATHSUM_INLINE std::int64_t nodes() const { return (most_steps(problem.grid) + 1) * width(); }
  PATHSUM_INLINE std::int64_t rows() const {
    return problem.grid.frames_with_arcs() * problem.grid.rows;
  }
  PATHSUM_INLINE Steps steps() const { return Steps(problem.grid.form); }

  PATHSUM_INLINE Box box(std::int64_t member) const {
    return problem.grid.box(first_utterance + member);
  }
  PATHSUM_INLINE std::int64_t last_step(const Box& box) const {
    return steps().of({box.frames, box.labels});
  }
  PATHSUM_INLINE std::int64_t at(std::int64_t member, std::int64_t step, std::int64_t label) const {
    return member * nodes() + step * width() + label;
  }

  /// For a kernel with a thread for each of `count` things in each member.
  static PATHSUM_INLINE std::int64_t blocks_for(std::int64_t count) {
    return ceil_div(count, kMaxThreads);
  }
  static PATHSUM_DEVICE std::int64_t own_member(std::int64_t count) {
    return gpu::block_index() / blocks_for(count);
  }
  static PATHSUM_DEVICE std::int64_t own_index(std::int64_t count) {
    return gpu::block_index() % blocks_for(count) * kMaxThreads + gpu::thread_index();
  }
};

/// A thread weighs one node's arcs. A NaN mantissa marks a score that is not usable.
template <class Real>
struct Weigh : Trellis {
  PATHSUM_DEVICE void operator()() const {
    const std::int64_t member = own_member(nodes());
    const std::int64_t step = own_index(nodes()) / width();
    const std::int64_t label = own_index(nodes()) % width();
    const Box own = box(member);
    if (step >= last_step(own) || label > own.labels) return;
    const ArcPair<double> scores =
        FrameScores<Real>(problem, own, steps().frame(step, label)).at(label);
    weights.blank[at(member, step, label)] =
        is_usable(scores) ? weight_of(scores.blank) : Weight{kNaN<double>, 0};
    weights.label[at(member, step, label)] = weight_of(scores.label);
  }
};

/// A block sweeps one utterance in one direction, with a label in each thread's registers. A label
/// depends only on the one before it, so a long target is swept a strip of labels at a time.
struct Sweep : Trellis {
  /// Steps whose weights are asked for together, to wait for memory once.
  static constexpr int kStepsInFlight = 8;

  struct Shared {
    Weight values[2][kMaxThreads];  ///< the two take turns, which saves a barrier
  };

  PATHSUM_INLINE int directions() const { return problem.needs_shares ? 2 : 1; }

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const std::int64_t member = gpu::block_index() / directions();
    const bool is_forward = gpu::block_index() % directions() == 0;
    const Box own = box(member);
    bool is_defined = true;
    for (std::int64_t strip = 0; strip <= own.labels; strip += gpu::thread_count()) {
      is_defined &= sweep(member, own, is_forward, strip + gpu::thread_index(), shared);
      __syncthreads();
    }
    is_defined = __syncthreads_or(is_defined ? 0 : 1) == 0;
    if (!is_forward || gpu::thread_index() != 0) return;
    const double log_total = log_of(alphas[at(member, last_step(own), own.labels)]);
    statuses[member] = problem.conclude(own, is_defined ? log_total : kNaN<double>);
  }

 private:
  /// `rank` counts labels from where the sweep starts. Returns whether its weights were usable.
  PATHSUM_DEVICE bool sweep(std::int64_t member, const Box& own, bool is_forward, std::int64_t rank,
                            Shared& shared) const {
    const std::int64_t count = last_step(own);
    const bool is_live = rank <= own.labels;
    const int thread = gpu::thread_index();
    Weight* values = is_forward ? alphas : betas;
    const std::int64_t next_label = is_forward ? 1 : -1;
    const std::int64_t next_step = next_label * width();
    // Arcs are stored at their sources, which going backward are the nodes being computed.
    const std::int64_t to_blank = is_forward ? 0 : next_step;
    const std::int64_t to_label = is_forward ? -1 : next_step;

    std::int64_t here = is_forward ? at(member, 0, rank) : at(member, count, own.labels - rank);
    Weight value = rank == 0 ? Weight::one() : Weight::zero();
    if (is_live) values[here] = value;
    bool is_defined = true;
    for (std::int64_t done = 0; done < count; done += kStepsInFlight) {
      ArcPair<Weight> arcs[kStepsInFlight];
      PATHSUM_UNROLL
      for (int i = 0; i < kStepsInFlight; ++i) {
        arcs[i] = {Weight::zero(), Weight::zero()};
        if (!is_live || done + i >= count) continue;
        arcs[i].blank = weights.blank[here + i * next_step + to_blank];
        if (rank > 0) arcs[i].label = weights.label[here + i * next_step + to_label];
      }
      PATHSUM_UNROLL
      for (int i = 0; i < kStepsInFlight; ++i) {
        if (done + i >= count) break;
        shared.values[i % 2][thread] = value;
        __syncthreads();
        if (!is_live) continue;
        Weight before = Weight::zero();
        if (rank > 0)
          before = thread > 0 ? shared.values[i % 2][thread - 1] : values[here - next_label];
        is_defined &= !is_nan(arcs[i].blank.mantissa);
        value = normalised(value * arcs[i].blank + before * arcs[i].label);
        here += next_step;
        values[here] = value;
      }
    }
    return is_defined;
  }
};

/// A thread writes one row's shares.
template <class Real>
struct Deliver : Trellis {
  PATHSUM_DEVICE void operator()() const {
    const std::int64_t member = own_member(rows());
    if (own_index(rows()) >= rows()) return;
    const std::int64_t frame = own_index(rows()) / problem.grid.rows;
    const std::int64_t row = own_index(rows()) % problem.grid.rows;
    const Box own = box(member);
    const auto shares_at = [&](Node node) {
      ArcPair<double> shares{};
      if (steps().of(node) == last_step(own)) return shares;
      const Weight total = alphas[at(member, last_step(own), own.labels)];
      const std::int64_t here = at(member, steps().of(node), node.label);
      shares.blank = share_of(alphas[here] * weights.blank[here] * betas[here + width()], total);
      if (node.label == own.labels) return shares;
      shares.label =
          share_of(alphas[here] * weights.label[here] * betas[here + width() + 1], total);
      return shares;
    };
    const Node first = problem.grid.first_node(own, frame);
    problem.deliver<Real>(own, statuses[member], frame, row, {first.frame, first.label + row},
                          shares_at);
  }
};

}  // namespace pathsum::detail::transducer
