// The sum over one utterance's paths, with neighbouring nodes of a step in the lanes.
#pragma once

#include <cstdint>

#include "core/arena.h"
#include "core/simd.h"
#include "loss/transducer/cpu/kernels.h"
#include "loss/transducer/recursion.h"

namespace pathsum::detail::PATHSUM_ISA {

class TransducerSolver {
 public:
  /// Without a workspace it only gives `bytes`.
  TransducerSolver(const transducer::Grid& grid, void* workspace)
      : steps_(grid.form), pitch_(grid.most_labels / kWidth + 1) {
    Arena arena(workspace);
    windows_ = arena.take<Window>(most_steps(grid) + 1);
    front_ = arena.take<Wide<V>>(pitch_ + 1);
    blocks_ = arena.take<Block>((most_steps(grid) + 1) * pitch_);
    bytes_ = arena.used();
  }

  std::int64_t bytes() const { return bytes_; }

  template <class Real>
  void solve(const transducer::Problem& problem, const transducer::Box& box, Worker& worker) {
    const bool is_defined = gather<Real>(problem, box, worker);
    const Wide<double> total = sweep_forward(box, worker);
    const auto status = problem.conclude(box, is_defined ? log_of(total) : kNaN<double>);
    if (!problem.needs_shares) return;
    if (status == transducer::Status::ok) sweep_backward(box, total, worker);
    deliver<Real>(problem, box, status, worker);
  }

 private:
  using V = Vec<double>;
  using Node = transducer::Node;
  static constexpr int kWidth = kLanes<double>;

  /// A vector's worth of one step's nodes.
  struct Block {
    /// Until the forward sweep, their mantissas hold the scores; after the backward one, the
    /// shares.
    transducer::ArcPair<Wide<V>> arcs;
    Wide<V> alpha;
  };

  /// The blocks of a step that hold any row. A pruned joiner leaves most of the others untouched.
  struct Window {
    std::int64_t first;
    std::int64_t last;
  };

  // Unsigned, to spare the steps that a negative label would need.
  static PATHSUM_INLINE std::int64_t block_of(std::int64_t label) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(label) / kWidth);
  }
  static PATHSUM_INLINE std::int64_t lane_of(std::int64_t label) { return label & (kWidth - 1); }

  PATHSUM_INLINE Block& block(std::int64_t step, std::int64_t at) const {
    return blocks_[step * pitch_ + at];
  }

  PATHSUM_INLINE std::int64_t last_step(const transducer::Box& box) const {
    return steps_.of({box.frames, box.labels});
  }

  /// The latest step's alphas or betas, which are zero outside `live`.
  PATHSUM_INLINE Wide<V> front(const Window& live, std::int64_t at) const {
    return at >= live.first && at <= live.last ? front_[at].copy() : Wide<V>::zero();
  }

  /// Makes the front 1 at one label, and zero elsewhere.
  PATHSUM_INLINE Window start_at(std::int64_t label) {
    const std::int64_t at = block_of(label);
    front_[at] = select(lane_numbers<V>() == lane_of(label), Wide<V>::one(), Wide<V>::zero());
    return {at, at};
  }

  /// Finds the windows, and fills them with scores. Returns whether every score is usable.
  template <class Real>
  bool gather(const transducer::Problem& shared, const transducer::Box box, Worker& worker) {
    const transducer::Problem problem = shared;  // so that no store could seem to change it
    const transducer::Steps steps = steps_;
    for (std::int64_t step = 0; step <= last_step(box); ++step) windows_[step] = {pitch_ + 1, -1};
    bool is_defined = true;
    for (std::int64_t frame = 0; frame < problem.grid.frames_with_arcs(box); ++frame) {
      const transducer::FrameScores<Real> scores(problem, box, frame);
      for (std::int64_t label = scores.first_label(); label < scores.label_end(); ++label) {
        const transducer::ArcPair<double> found = scores.at(label);
        is_defined &= is_usable(found);
        auto& arcs = opened(steps.of({frame, label}), block_of(label)).arcs;
        arcs.blank.mantissa[lane_of(label)] = found.blank;
        arcs.label.mantissa[lane_of(label)] = found.label;
      }
      worker.advance(problem.grid.rows * transducer::kWorkOfNode / 4);
    }
    return is_defined;
  }

  /// A block, once its step's window has been widened to hold it. New blocks have no arcs.
  PATHSUM_INLINE Block& opened(std::int64_t step, std::int64_t at) {
    Window& window = windows_[step];
    const auto clear = [&](std::int64_t each) PATHSUM_INLINE_LAMBDA {
      auto& arcs = block(step, each).arcs;
      arcs.blank.mantissa = arcs.label.mantissa = splat<V>(-kInfinity<double>);
    };
    if (window.last < 0) window = {at + 1, at};
    while (at < window.first) clear(--window.first);
    while (at > window.last) clear(++window.last);
    return block(step, at);
  }

  Wide<double> sweep_forward(const transducer::Box& box, Worker& worker) {
    Window live = start_at(0);
    for (std::int64_t step = 0; step < last_step(box); ++step) {
      const Window window = windows_[step];
      Wide<V> moved_before = Wide<V>::zero();
      for (std::int64_t at = window.first; at <= window.last; ++at) {
        Block& here = block(step, at);
        const Wide<V> alpha = front(live, at);
        const Wide<V> blank = transducer::weight_of(here.arcs.blank.mantissa);
        const Wide<V> label = transducer::weight_of(here.arcs.label.mantissa);
        assign(here.arcs.blank, blank);
        assign(here.arcs.label, label);
        assign(here.alpha, alpha);
        const Wide<V> moved = alpha * label;
        assign(front_[at], normalised(alpha * blank + slid<kWidth - 1>(moved_before, moved)));
        assign(moved_before, moved);
      }
      live = {window.first, window.last + 1};
      assign(front_[live.last], normalised(slid<kWidth - 1>(moved_before, Wide<V>::zero())));
      worker.advance(work_of(window) / 4);
    }
    const Wide<V> last = front(live, block_of(box.labels));
    return {last.mantissa[lane_of(box.labels)], last.exponent[lane_of(box.labels)]};
  }

  void sweep_backward(const transducer::Box& box, const Wide<double> total, Worker& worker) {
    Window live = start_at(box.labels);
    // With an open end, the last node has a row but no arcs.
    auto& unused = block(last_step(box), block_of(box.labels)).arcs;
    unused.blank.mantissa = unused.label.mantissa = V{};
    for (std::int64_t step = last_step(box) - 1; step >= 0; --step) {
      const Window window = windows_[step];
      for (std::int64_t at = window.first; at <= window.last; ++at) {
        Block& here = block(step, at);
        const Wide<V> beta = front(live, at);
        const Wide<V> by_blank = here.arcs.blank * beta;
        const Wide<V> by_label = here.arcs.label * slid<1>(beta, front(live, at + 1));
        here.arcs.blank.mantissa = transducer::share_of(here.alpha * by_blank, total);
        here.arcs.label.mantissa = transducer::share_of(here.alpha * by_label, total);
        assign(front_[at], normalised(by_blank + by_label));
      }
      live = window;
      worker.advance(work_of(window) / 4);
    }
  }

  template <class Real>
  void deliver(const transducer::Problem& shared, const transducer::Box box,
               transducer::Status status, Worker& worker) const {
    const transducer::Problem problem = shared;
    const auto shares_at = [this](Node node) PATHSUM_INLINE_LAMBDA {
      const auto& arcs = block(steps_.of(node), block_of(node.label)).arcs;
      const std::int64_t lane = lane_of(node.label);
      return transducer::ArcPair<double>{arcs.blank.mantissa[lane], arcs.label.mantissa[lane]};
    };
    for (std::int64_t frame = 0; frame < problem.grid.frames_with_arcs(); ++frame) {
      const Node first = problem.grid.first_node(box, frame);
      for (std::int64_t row = 0; row < problem.grid.rows; ++row) {
        problem.deliver<Real>(box, status, frame, row, {first.frame, first.label + row}, shares_at);
      }
      worker.advance(problem.grid.rows * transducer::kWorkOfNode / 4);
    }
  }

  template <int First>
  static PATHSUM_INLINE Wide<V> slid(const Wide<V>& a, const Wide<V>& b) {
    return {slide<First>(a.mantissa, b.mantissa), slide<First>(a.exponent, b.exponent)};
  }

  /// A member at a time; see `Wide::copy`.
  static PATHSUM_INLINE void assign(Wide<V>& to, const Wide<V>& from) {
    to.mantissa = from.mantissa;
    to.exponent = from.exponent;
  }

  static PATHSUM_INLINE std::int64_t work_of(const Window& window) {
    return max_of<std::int64_t>(window.last - window.first + 1, 1) * kWidth *
           transducer::kWorkOfNode;
  }

  transducer::Steps steps_;
  std::int64_t pitch_;
  Window* windows_;
  Wide<V>* front_;
  Block* blocks_;
  std::int64_t bytes_;
};

}  // namespace pathsum::detail::PATHSUM_ISA
