// A GPU block as the team and the machine of solver.h. It has one utterance, and a pack is one
// value. Nothing is atomic, so results repeat exactly.
#pragma once

#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "loss/graph/solver.h"

namespace pathsum::detail::graph {

using gpu::kWarp;

struct Folds {
  gpu::PerWarp<double> doubles;
  gpu::PerWarp<float> floats;
};

class Block {
 public:
  PATHSUM_DEVICE explicit Block(Folds& folds) : folds_(folds) {}

  template <class Action>
  static PATHSUM_DEVICE void for_each(std::int32_t begin, std::int32_t end, Action action) {
    for (std::int32_t at = begin + gpu::thread_index(); at < end; at += gpu::thread_count())
      action(at);
  }
  static PATHSUM_DEVICE void sync() { __syncthreads(); }
  static PATHSUM_DEVICE bool is_leader() { return gpu::thread_index() == 0; }
  PATHSUM_DEVICE double highest(double value) const { return fold<gpu::Max>(value); }

 protected:
  template <class Combine, class Real>
  PATHSUM_DEVICE Real fold(Real value) const {
    if constexpr (kIsFloat<Real>) {
      return gpu::block_fold<Combine>(value, folds_.floats);
    } else {
      return gpu::block_fold<Combine>(value, folds_.doubles);
    }
  }

 private:
  Folds& folds_;
};

template <class NumbersOfTier>
class BlockMachine : public Block {
 public:
  using Numbers = NumbersOfTier;
  using Real = typename Numbers::Real;
  using Value = Cell<Numbers>;
  using V = Real;
  static constexpr int kWidth = 1;

  using Block::Block;

  static PATHSUM_DEVICE void advance(std::int64_t) {}

  template <class Action>
  static PATHSUM_DEVICE void for_packs(std::int64_t values, Action action) {
    for_each(0, static_cast<std::int32_t>(values), action);
  }
  template <class T>
  static PATHSUM_DEVICE T load(const T* from) {
    return *from;
  }
  template <class T>
  static PATHSUM_DEVICE void store(T* to, const T& value) {
    *to = value;
  }
  static PATHSUM_DEVICE Value by_class(const Value* values, const std::int32_t* classes,
                                       std::int64_t at) {
    return values[classes[at]];
  }

  PATHSUM_DEVICE Each<Real, 1> sum_of_each(Real value) const { return {fold<gpu::Sum>(value)}; }
  PATHSUM_DEVICE Each<Real, 1> highest_of_each(Real value) const { return {fold<gpu::Max>(value)}; }
  template <class OfLane>
  static PATHSUM_DEVICE Real for_lanes(OfLane value) {
    return value(0);
  }

  /// A thread has a row. While there are threads to spare, four share its steps.
  static PATHSUM_DEVICE Real multiply(const Product& product, std::int32_t stage,
                                      const Value* weights, const Value* in, Value* out) {
    const std::int32_t begin = product.stage_starts[stage];
    const std::int32_t end = product.stage_starts[stage + 1];
    const int sharers = end - begin <= 4 * gpu::warp_count() ? kMostSharers : 1;
    const int panels_a_warp = kMostSharers / sharers;
    const int row = gpu::lane_index() % kPanelRows;
    const int turn = sharers == 1 ? 0 : gpu::lane_index() / kPanelRows;
    Real mass = 0;  // NOLINT(misc-const-correctness): scaled numbers change it
    for (std::int32_t first = begin + gpu::warp_index() * panels_a_warp; first < end;
         first += gpu::warp_count() * panels_a_warp) {
      const std::int32_t index = first + (sharers == 1 ? gpu::lane_index() / kPanelRows : 0);
      if (index >= end) break;
      const Panel& panel = product.panels[index];
      Value sum = sum_row(panel, row, turn, sharers, product.columns, weights, in);
      for (int distance = kPanelRows; distance < sharers * kPanelRows; distance *= 2) {
        sum = Numbers::plus(sum, from_partner(sum, distance));
      }
      if (turn != 0 || panel.rows[row] == kNoNode) continue;
      out[panel.rows[row]] = Numbers::finished(sum);
      if constexpr (kIsScaled<Numbers>) mass += sum;
    }
    return mass;
  }

  /// A warp has a panel.
  static PATHSUM_DEVICE void count(const Product& product, const Value* weights,
                                   const Value* before, const Value* after,
                                   const Each<Value, 1>& factor, double* counts) {
    const int row = gpu::lane_index() % kPanelRows;
    for (std::int32_t index = gpu::warp_index(); index < product.panel_count;
         index += gpu::warp_count()) {
      const Panel& panel = product.panels[index];
      if (panel.rows[row] == kNoNode) continue;
      const Value reaching = Numbers::times(before[panel.rows[row]], factor[0]);
      for (std::int32_t step = gpu::lane_index() / kPanelRows; step < panel.steps();
           step += kMostSharers) {
        const std::int32_t slot = panel.slot(step, row);
        const Value paths =
            Numbers::times(reaching, after[product.columns[panel.column(step, row)]]);
        if constexpr (kIsScaled<Numbers>) {
          counts[slot] += weights[slot] * paths;
        } else {
          counts[slot] += Numbers::share(weights[slot] * paths);
        }
      }
    }
  }

  /// A lane sums a class of few nodes by itself, and its warp helps with one of many.
  static PATHSUM_DEVICE Real sum_classes(const PlanView& plan, const Real* nodes, Real* classes) {
    constexpr Node kMostForALane = 8;
    Real total = 0;
    // Neighbouring classes go to different warps, in case all are large.
    for (std::int32_t first = gpu::warp_index(); first < plan.class_count;
         first += gpu::thread_count()) {
      const std::int32_t own = first + gpu::lane_index() * gpu::warp_count();
      const Node begin = own < plan.class_count ? plan.class_starts[own] : 0;
      const Node end = own < plan.class_count ? plan.class_starts[own + 1] : 0;
      const bool is_large = end - begin > kMostForALane;
      Real sum = 0;
      for (Node node = begin; !is_large && node < end; ++node) sum += nodes[node];
      for (unsigned large = __ballot_sync(gpu::kAllLanes, is_large ? 1 : 0); large != 0;
           large &= large - 1) {
        const int owner = __ffs(static_cast<int>(large)) - 1;
        const Node owners_end = __shfl_sync(gpu::kAllLanes, end, owner);
        double part = 0;
        for (Node node = __shfl_sync(gpu::kAllLanes, begin, owner) + gpu::lane_index();
             node < owners_end; node += kWarp) {
          part += nodes[node];
        }
        const Real whole = gpu::warp_fold<gpu::Sum>(static_cast<Real>(part));
        if (gpu::lane_index() == owner) sum = whole;
      }
      if (own < plan.class_count) classes[own] = sum;
      total += sum;
    }
    return total;
  }

 private:
  static constexpr int kMostSharers = kWarp / kPanelRows;

  static PATHSUM_DEVICE Value from_partner(const Value& value, int distance) {
    if constexpr (Numbers::kTier == Tier::wide) {
      return {__shfl_xor_sync(gpu::kAllLanes, value.mantissa, distance),
              __shfl_xor_sync(gpu::kAllLanes, value.exponent, distance)};
    } else {
      return __shfl_xor_sync(gpu::kAllLanes, value, distance);
    }
  }

  /// Every `stride`th step from `first`. Several are loaded before any is waited for.
  static PATHSUM_DEVICE Value sum_row(const Panel& stored, int row, int first, int stride,
                                      const Node* columns, const Value* weights, const Value* in) {
    constexpr int kInFlight = 16 / sizeof(Value);
    const Panel panel{
        {}, stored.shared_steps, stored.own_steps, stored.first_column, stored.first_slot};
    const auto term = [&](std::int32_t step) {
      return Numbers::times(weights[panel.slot(step, row)], in[columns[panel.column(step, row)]]);
    };
    auto sum = Numbers::template empty_sum<Real>();
    std::int32_t step = first;
    for (; step + (kInFlight - 1) * stride < panel.steps(); step += kInFlight * stride) {
      PATHSUM_UNROLL
      for (int ahead = 0; ahead < kInFlight; ++ahead)
        sum = Numbers::plus(sum, term(step + ahead * stride));
    }
    for (; kInFlight > 1 && step < panel.steps(); step += stride)
      sum = Numbers::plus(sum, term(step));
    return sum;
  }
};

}  // namespace pathsum::detail::graph
