// The two ways in which a CPU thread fills its vectors, for solver.h.
//
// `Together` puts utterances in the lanes, so that each weight is read once for them all. `Alone`
// has one utterance, and puts a panel's rows there. Either way a pack is one vector's worth of
// consecutive values from an array of nodes or classes.
#pragma once

#include <cstdint>
#include <utility>

#include "core/parallel.h"
#include "core/simd.h"
#include "loss/graph/cpu/team.h"
#include "loss/graph/solver.h"

namespace pathsum::detail::PATHSUM_ISA {

using graph::Each;
using graph::kPanelRows;
using graph::Node;
using graph::Panel;
using graph::PlanView;
using graph::Product;

template <class NumbersOfTier, int PackSize>
class Packs : public graph::OneThread {
 public:
  using Numbers = NumbersOfTier;
  using Real = typename Numbers::Real;
  using Value = graph::Cell<Numbers>;
  using V = typename VectorOf<Real, PackSize>::Type;
  using Pack = typename Numbers::template Number<V>;
  static constexpr int kPackSize = PackSize;

  explicit Packs(Worker& worker) : worker_(worker) {}

  PATHSUM_INLINE void advance(std::int64_t work) const { worker_.advance(work); }

  template <class Action>
  static PATHSUM_INLINE void for_packs(std::int64_t values, Action action) {
    for (std::int64_t at = 0; at < values; at += PackSize) action(at);
  }

  /// Lane i is `value(i)`.
  template <class ValueOf>
  static PATHSUM_INLINE V vector_of(ValueOf value) {
    return [&]<int... I>(std::integer_sequence<int, I...>) PATHSUM_INLINE_LAMBDA {
      return V{static_cast<Real>(value(I))...};
    }(std::make_integer_sequence<int, PackSize>{});
  }

  // Not by memcpy, after which the compiler would read every pointer and count again.
  static PATHSUM_INLINE V load(const Real* from) {
    return *reinterpret_cast<const Unaligned*>(from);
  }
  static PATHSUM_INLINE void store(Real* to, V pack) { *reinterpret_cast<Unaligned*>(to) = pack; }

  static PATHSUM_INLINE Wide<V> load(const Wide<Real>* from) {
    const auto* parts = reinterpret_cast<const Real*>(from);
    const V low = load(parts);
    const V high = load(parts + PackSize);
    return {shuffle<PickAlternate<0>>(low, high), shuffle<PickAlternate<1>>(low, high)};
  }
  static PATHSUM_INLINE void store(Wide<Real>* to, const Wide<V>& pack) {
    auto* parts = reinterpret_cast<Real*>(to);
    store(parts, shuffle<PickZip<PackSize, PackSize, 0>>(pack.mantissa, pack.exponent));
    store(parts + PackSize, shuffle<PickZip<PackSize, PackSize, 1>>(pack.mantissa, pack.exponent));
  }

 protected:
  /// A float that held the sum of many more would drop the small ones.
  static constexpr std::int32_t kLongestRun = 256;

 private:
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attributes from a dependent alias.
  typedef Real Unaligned __attribute__((vector_size(sizeof(V)), aligned(sizeof(Real))));

  template <int First>
  struct PickAlternate {
    constexpr int operator()(int lane) const { return First + 2 * lane; }
  };

  Worker& worker_;
};

template <class Real>
inline constexpr int kRowsInAPack = kLanes<Real> < kPanelRows ? kLanes<Real> : kPanelRows;

template <class Numbers>
class Alone : public Packs<Numbers, kRowsInAPack<typename Numbers::Real>> {
  using Base = Packs<Numbers, kRowsInAPack<typename Numbers::Real>>;

 public:
  using Base::Base;
  using Base::kPackSize;
  using Base::load;
  using Real = typename Base::Real;
  using Value = typename Base::Value;
  using V = typename Base::V;
  using Pack = typename Base::Pack;
  static constexpr int kWidth = 1;

  static PATHSUM_INLINE Each<Real, 1> sum_of_each(V pack) { return {sum_of_lanes(pack)}; }
  static PATHSUM_INLINE Each<Real, 1> highest_of_each(V pack) { return {max_of_lanes(pack)}; }
  template <class OfLane>
  static PATHSUM_INLINE V for_lanes(OfLane value) {
    return splat<V>(value(0));
  }

  static PATHSUM_INLINE Pack by_class(const Value* values, const std::int32_t* classes,
                                      std::int64_t at) {
    return pick(values, classes + at);
  }

  /// Gives the sum of the scaled numbers that it wrote.
  static V multiply(const Product& product, std::int32_t stage, const Value* weights,
                    const Value* in, Value* out) {
    V mass{};  // NOLINT(misc-const-correctness): scaled numbers change it
    const Panel* end = product.panels + product.stage_starts[stage + 1];
    for (const Panel* panel = product.panels + product.stage_starts[stage]; panel < end; ++panel) {
      Pack sums[kParts];
      sum_panel(*panel, product.columns + panel->first_column, weights + panel->first_slot, in,
                sums);
      Value results[kPanelRows];
      PATHSUM_UNROLL
      for (int part = 0; part < kParts; ++part) {
        if constexpr (graph::kIsScaled<Numbers>) mass += sums[part];
        Base::store(results + part * kPackSize, Numbers::finished(sums[part]));
      }
      PATHSUM_UNROLL
      for (int row = 0; row < kPanelRows; ++row) {
        if (panel->rows[row] != graph::kNoNode) out[panel->rows[row]] = results[row];
      }
    }
    return mass;
  }

  /// Adds to each slot's count `factor` times the sum over the paths that take it here.
  static void count(const Product& product, const Value* weights, const Value* before,
                    const Value* after, const Each<Value, 1>& factor, double* counts) {
    for (const Panel* panel = product.panels; panel < product.panels + product.panel_count;
         ++panel) {
      Node rows[kPanelRows];
      for (int row = 0; row < kPanelRows; ++row) rows[row] = max_of(panel->rows[row], 0);
      for (int first = 0; first < kPanelRows; first += kPackSize) {
        const Pack reaching = Numbers::times(pick(before, rows + first), repeated(factor[0]));
        for (std::int32_t step = 0; step < panel->steps(); ++step) {
          const Node* columns = product.columns + panel->column(step, first);
          const std::int32_t slot = panel->slot(step, first);
          add_counts(counts + slot, load(weights + slot),
                     Numbers::times(reaching, step < panel->shared_steps ? repeated(after[*columns])
                                                                         : pick(after, columns)));
        }
      }
    }
  }

  /// Gives a pack whose lanes add up to the sum of all the classes.
  static V sum_classes(const PlanView& plan, const Real* nodes, Real* classes) {
    Real total = 0;
    for (std::int32_t at = 0; at < plan.class_count; ++at) {
      Node node = plan.class_starts[at];
      const Node end = plan.class_starts[at + 1];
      Real sum = 0;
      while (node + kPackSize <= end) {
        V run{};
        for (int packs = 0; packs < Base::kLongestRun && node + kPackSize <= end; ++packs) {
          run += load(nodes + node);
          node += kPackSize;
        }
        sum += sum_of_lanes(run);
      }
      for (; node < end; ++node) sum += nodes[node];
      classes[at] = sum;
      total += sum;
    }
    return V{total};
  }

 private:
  static constexpr int kParts = kPanelRows / kPackSize;
  static constexpr bool kIsWide = Numbers::kTier == graph::Tier::wide;

  static PATHSUM_INLINE Pack repeated(const Value& value) {
    if constexpr (kIsWide) {
      return {splat<V>(value.mantissa), splat<V>(value.exponent)};
    } else {
      return splat<V>(value);
    }
  }

  static PATHSUM_INLINE Pack pick(const Value* values, const std::int32_t* at) {
    if constexpr (kIsWide) {
      return {Base::vector_of([&](int lane) { return values[at[lane]].mantissa; }),
              Base::vector_of([&](int lane) { return values[at[lane]].exponent; })};
    } else {
      return Base::vector_of([&](int lane) { return values[at[lane]]; });
    }
  }

  static PATHSUM_INLINE void add_counts(double* counts, const Pack& weight, const Pack& paths) {
    typename VectorOf<double, kPackSize>::Type sums;
    __builtin_memcpy(&sums, counts, sizeof(sums));
    if constexpr (kIsWide) {
      sums += Numbers::share(weight * paths);
    } else {
      sums += convert<double>(weight) * convert<double>(paths + Numbers::kLeastProduct);
    }
    __builtin_memcpy(counts, &sums, sizeof(sums));
  }

  static PATHSUM_INLINE void sum_panel(const Panel& panel, const Node* columns,
                                       const Value* weights, const Value* in,
                                       Pack (&sums)[kParts]) {
    // Steps take turns at several sums, so that none waits for the one before.
    constexpr int kChains = kIsWide || kParts >= 4 ? 1 : 4 / kParts;
    const auto add = [&](Pack(&to)[kParts], auto source) PATHSUM_INLINE_LAMBDA {
      PATHSUM_UNROLL
      for (int part = 0; part < kParts; ++part) {
        to[part] = Numbers::plus(
            to[part], Numbers::times(load(weights + part * kPackSize), source(part * kPackSize)));
      }
      weights += kPanelRows;
    };
    const auto add_shared = [&](Pack(&to)[kParts]) PATHSUM_INLINE_LAMBDA {
      const Pack source = repeated(in[*columns++]);
      add(to, [&](int) PATHSUM_INLINE_LAMBDA { return source; });
    };
    for (Pack& sum : sums) sum = Numbers::template empty_sum<V>();
    std::int32_t left = panel.shared_steps;
    if constexpr (kChains > 1) {
      if (left >= kChains) {
        Pack chains[kChains][kParts];
        PATHSUM_UNROLL
        for (int at = 0; at < kChains * kParts; ++at) chains[at / kParts][at % kParts] = sums[0];
        for (; left >= kChains; left -= kChains) {
          PATHSUM_UNROLL
          for (auto& chain : chains) add_shared(chain);
        }
        PATHSUM_UNROLL
        for (int at = 0; at < kChains * kParts; ++at) {
          Pack& sum = sums[at % kParts];
          sum = at < kParts ? chains[0][at] : Numbers::plus(sum, chains[at / kParts][at % kParts]);
        }
      }
    }
    for (; left > 0; --left) add_shared(sums);
    for (left = panel.own_steps; left > 0; --left, columns += kPanelRows) {
      add(sums, [&](int first) PATHSUM_INLINE_LAMBDA { return pick(in, columns + first); });
    }
  }
};

/// For scaled numbers only.
template <class Numbers>
class Together : public Packs<Numbers, kLanes<typename Numbers::Real>> {
  using Base = Packs<Numbers, kLanes<typename Numbers::Real>>;

 public:
  using Base::Base;
  using Base::load;
  using Base::store;
  using Real = typename Base::Real;
  using V = typename Base::V;
  static constexpr int kWidth = Base::kPackSize;

  static PATHSUM_INLINE Each<Real, kWidth> sum_of_each(V pack) {
    Each<Real, kWidth> each;
    store(each.at, pack);
    return each;
  }
  static PATHSUM_INLINE Each<Real, kWidth> highest_of_each(V pack) { return sum_of_each(pack); }
  template <class OfLane>
  static PATHSUM_INLINE V for_lanes(OfLane value) {
    return Base::vector_of(value);
  }

  static PATHSUM_INLINE V by_class(const Real* values, const std::int32_t* classes,
                                   std::int64_t at) {
    return node(values, classes[static_cast<std::uint64_t>(at) / kWidth]);
  }

  static V multiply(const Product& product, std::int32_t stage, const Real* all_weights,
                    const Real* in, Real* out) {
    V mass{};
    const Panel* end = product.panels + product.stage_starts[stage + 1];
    for (const Panel* panel = product.panels + product.stage_starts[stage]; panel < end; ++panel) {
      const Node* columns = product.columns + panel->first_column;
      const Real* weights = all_weights + panel->first_slot;
      V sums[kPanelRows];
      PATHSUM_UNROLL
      for (V& sum : sums) sum = Numbers::template empty_sum<V>();
      for (std::int32_t left = panel->shared_steps; left > 0; --left, weights += kPanelRows) {
        const V source = node(in, *columns++);
        PATHSUM_UNROLL
        for (int row = 0; row < kPanelRows; ++row) sums[row] += weights[row] * source;
      }
      for (std::int32_t left = panel->own_steps; left > 0; --left, weights += kPanelRows) {
        PATHSUM_UNROLL
        for (int row = 0; row < kPanelRows; ++row) sums[row] += weights[row] * node(in, *columns++);
      }
      V panel_mass{};
      PATHSUM_UNROLL
      for (int row = 0; row < kPanelRows; ++row) {
        panel_mass += sums[row];
        const std::int64_t to = panel->rows[row];
        if (to != graph::kNoNode) store(out + to * kWidth, sums[row]);
      }
      mass += panel_mass;
    }
    return mass;
  }

  static void count(const Product& product, const Real* weights, const Real* before,
                    const Real* after, const Each<Real, kWidth>& factors, double* counts) {
    const V factor = bit_cast<V>(factors);
    const V least = factor != 0 ? splat<V>(Numbers::kLeastProduct) : V{};
    for (const Panel* panel = product.panels; panel < product.panels + product.panel_count;
         ++panel) {
      V reaching[kPanelRows];
      PATHSUM_UNROLL
      for (int row = 0; row < kPanelRows; ++row) {
        reaching[row] = node(before, max_of(panel->rows[row], 0)) * factor;
      }
      const Node* columns = product.columns + panel->first_column;
      std::int32_t slot = panel->first_slot;
      const auto add_steps = [&](std::int32_t steps, auto is_shared) PATHSUM_INLINE_LAMBDA {
        for (; steps > 0; --steps, slot += kPanelRows, columns += is_shared ? 1 : kPanelRows) {
          V paths[kPanelRows];
          PATHSUM_UNROLL
          for (int row = 0; row < kPanelRows; ++row) {
            paths[row] = reaching[row] * node(after, columns[is_shared ? 0 : row]) + least;
          }
          add_counts(counts + slot, weights + slot, paths);
        }
      };
      add_steps(panel->shared_steps, std::true_type{});
      add_steps(panel->own_steps, std::false_type{});
    }
  }

  static V sum_classes(const PlanView& plan, const Real* nodes, Real* classes) {
    V total{};
    for (std::int64_t at = 0; at < plan.class_count; ++at) {
      V sum{};
      const Node end = plan.class_starts[at + 1];
      for (Node first = plan.class_starts[at]; first < end; first += Base::kLongestRun) {
        V run{};
        const Node run_end = min_of(end, first + Base::kLongestRun);
        for (Node member = first; member < run_end; ++member) run += node(nodes, member);
        sum += run;
      }
      store(classes + at * kWidth, sum);
      total += sum;
    }
    return total;
  }

 private:
  static PATHSUM_INLINE V node(const Real* values, std::int64_t index) {
    return load(values + index * kWidth);
  }

  /// Adds up the lanes of each of the first `Count` rows, and leaves their sums end to end.
  template <int Run, int Count>
  static PATHSUM_INLINE void add_lanes(V (&rows)[kPanelRows]) {
    if constexpr (Run < kWidth) {
      PATHSUM_UNROLL
      for (int at = 0; at < Count; at += 2) {
        const V a = rows[at];
        const V b = rows[min_of(at + 1, Count - 1)];
        rows[at / 2] =
            shuffle<PickRuns<kWidth, Run, 0>>(a, b) + shuffle<PickRuns<kWidth, Run, 1>>(a, b);
      }
      add_lanes<2 * Run, (Count + 1) / 2>(rows);
    }
  }

  static PATHSUM_INLINE void add_counts(double* counts, const Real* weights,
                                        V (&rows)[kPanelRows]) {
    add_lanes<1, kPanelRows>(rows);
    PATHSUM_UNROLL
    for (int row = 0; row < kPanelRows; row += kLanes<double>) {
      const Real* paths = reinterpret_cast<const Real*>(rows) + row;
      PATHSUM_ISA::store(counts + row, PATHSUM_ISA::load<double>(counts + row) +
                                           PATHSUM_ISA::load<double>(weights + row) *
                                               PATHSUM_ISA::load<double>(paths));
    }
  }
};

}  // namespace pathsum::detail::PATHSUM_ISA
