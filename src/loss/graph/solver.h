// The forward-backward algorithm on a plan, written once for every back end.
//
// The backward pass comes first, since it alone gives the total. The forward pass then gives the
// derivatives, and vouches for scaled numbers; in the tropical semiring it follows the best path.
//
// A `Machine` is a team, as in terms.h, with the arithmetic for one kind of number. It works on
// `kWidth` utterances at once, and on packs of consecutive values: see cpu/machine.h.
#pragma once

#include <cstdint>
#include <numbers>

#include "loss/graph/frames.h"
#include "loss/graph/trellis.h"

namespace pathsum::detail::graph {

/// One for each of the utterances that are summed side by side.
template <class T, int Width>
struct Each {
  T at[Width];

  PATHSUM_INLINE T& operator[](int lane) { return at[lane]; }
  PATHSUM_INLINE const T& operator[](int lane) const { return at[lane]; }
};

struct Member {
  std::int64_t utterance = 0;
  std::int64_t frames = -1;  ///< negative for a lane that is not in use
  Status status = Status::ok;
};

/// What the solvers of one plan share during one tier.
struct Weights {
  const void* cells;  ///< as `weight_bytes` describes
  Shifts shifts;
};

template <class Machine>
class Solver {
 public:
  using Numbers = typename Machine::Numbers;
  static constexpr int kWidth = Machine::kWidth;
  using Members = Each<Member, kWidth>;

  /// `counts` has one for each slot of the backward product, or is null.
  PATHSUM_TEAM Solver(Machine& machine, const Problem& problem, const PlanView& plan,
                      const Weights& weights, const Extent& extent, Arena arena, double* counts)
      : machine_(machine),
        problem_(problem),
        plan_(plan),
        weights_(static_cast<const Value*>(weights.cells)),
        shifts_(weights.shifts),
        extent_(extent),
        trellis_(arena, plan, extent),
        counts_(counts) {}

  /// Writes the members' totals and gradients, sets the counts to their weighted sum, and gives
  /// their statuses. If one is not `ok`, the counts of several members mean nothing.
  PATHSUM_TEAM Members solve(const Members& members) {
    members_ = members;
    start();
    const std::int64_t windows = extent_.windows().count();
    const bool keeps_rows = extent_.needs_derivatives;
    for (std::int64_t index = 0; index < Visit::count(windows, true); ++index) {
      const Visit visit = Visit::at(index, windows, true);
      const std::int64_t window = windows - 1 - visit.window;
      if (visit.is_first || keeps_rows) sweep_backward(window, visit.is_first);
      if (index == windows - 1 && !conclude()) break;
      if (visit.keeps) sweep_forward(window);
    }
    for (int lane = 0; lane < kWidth; ++lane) finish(lane);
    return members_;
  }

 private:
  using Real = typename Numbers::Real;
  using Value = Cell<Numbers>;
  using V = typename Machine::V;
  using Pack = typename Numbers::template Number<V>;
  using Reals = Each<Real, kWidth>;
  using Doubles = Each<double, kWidth>;
  static constexpr bool kScaled = kIsScaled<Numbers>;

  PATHSUM_TEAM std::int64_t cells(std::int64_t count) const { return count * kWidth; }
  PATHSUM_TEAM Value* row(std::int64_t place) const {
    return trellis_.rows + place * cells(plan_.nodes);
  }
  PATHSUM_TEAM Value* checkpoint(std::int64_t window) const {
    return trellis_.checkpoints + (extent_.needs_derivatives ? window * cells(plan_.emitting) : 0);
  }
  PATHSUM_TEAM bool is_live(int lane, std::int64_t step) const {
    return members_[lane].status == Status::ok && step <= members_[lane].frames;
  }

  template <class T, class Filler>
  PATHSUM_TEAM void fill(T* array, std::int64_t count, const Filler& filler) const {
    machine_.for_packs(cells(count), [&](std::int64_t at) { Machine::store(array + at, filler); });
  }

  PATHSUM_TEAM void start() {
    for (int lane = 0; lane < kWidth; ++lane) {
      offsets_[lane] =
          shifts_.final + static_cast<double>(members_[lane].frames) * shifts_.emitting;
      units_[lane] = 0;
      risk_[lane] = -kInfinity<double>;
    }
    fill(trellis_.scores, plan_.padded_classes, splat<V>(-kInfinity<Real>));
    fill(checkpoint(extent_.windows().count()), plan_.emitting, Numbers::template zero<V>());
    set_counts(0);
  }

  PATHSUM_TEAM void set_counts(double count) const {
    if (counts_ != nullptr) {
      machine_.for_each(0, plan_.backward.slot_count,
                        [&](std::int32_t at) { counts_[at] = count; });
    }
    machine_.sync();
  }

  /// Centres the frame's scores on the highest, which it gives, and makes emissions of them.
  PATHSUM_TEAM Reals load_emissions(std::int64_t frame) const {
    for (int lane = 0; lane < kWidth; ++lane) {
      if (frame >= members_[lane].frames) continue;
      read_frame(machine_, problem_, plan_, members_[lane].utterance, frame, trellis_.scores + lane,
                 kWidth);
    }
    V highest = splat<V>(-kInfinity<Real>);
    machine_.for_packs(cells(plan_.padded_classes), [&](std::int64_t at) {
      highest = max_of(Machine::load(trellis_.scores + at), highest);
    });
    const Reals tops = machine_.highest_of_each(highest);
    const V centre =
        Machine::for_lanes([&](int lane) { return is_finite(tops[lane]) ? tops[lane] : 0; });
    machine_.for_packs(cells(plan_.padded_classes), [&](std::int64_t at) {
      const V nats = min_of(Machine::load(trellis_.scores + at) - centre, V{});
      Machine::store(trellis_.emissions + at, Numbers::exp(nats));
    });
    machine_.sync();
    return tops;
  }

  /// Fills the silent nodes of `nodes`, and the emitting nodes of `next`. For scaled numbers, it
  /// gives the power of two that the sum of them all does not pass.
  PATHSUM_TEAM Doubles multiply(const Product& product, const Value* weights, Value* nodes,
                                Value* next) {
    V mass{};
    for (std::int32_t stage = 0; stage < product.stages; ++stage) {
      mass += machine_.multiply(product, stage, weights, nodes,
                                stage + 1 < product.stages ? nodes : next);
      machine_.sync();
    }
    machine_.advance(cells(product.slot_count) / 8 + cells(plan_.padded_classes) + 100);
    Doubles reach{};
    if constexpr (kScaled) {
      const Reals masses = machine_.sum_of_each(mass);
      for (int lane = 0; lane < kWidth; ++lane) {
        const Real with_emitting = masses[lane] + 2;
        reach[lane] = units_[lane] + exponent_of(with_emitting) + 1;
        if (!(with_emitting <= Numbers::kMostMass)) risk_[lane] = kInfinity<double>;
      }
    }
    return reach;
  }

  static PATHSUM_TEAM int exponent_of(Real value) {
    return static_cast<int>(bit_cast<Bits<Real>>(value) >> kMantissaBits<Real>) -
           kExponentBias<Real>;
  }

  /// Multiplies each emitting node by its emission. Scaled numbers are then brought to a sum from 1
  /// to 2, or to zero in a lane that has no such frame.
  PATHSUM_TEAM void emit(Value* nodes, std::int64_t frame) {
    V sums{};  // NOLINT(misc-const-correctness): scaled numbers change it
    machine_.for_packs(cells(plan_.emitting), [&](std::int64_t at) {
      // NOLINTNEXTLINE(misc-const-correctness): likewise
      Pack value = Numbers::times(Machine::load(nodes + at),
                                  Machine::by_class(trellis_.emissions, plan_.node_classes, at));
      if constexpr (kScaled) sums += value += Numbers::kFloor;
      Machine::store(nodes + at, value);
    });
    if constexpr (kScaled) {
      const Reals totals = machine_.sum_of_each(sums);
      Reals factors{};
      for (int lane = 0; lane < kWidth; ++lane) {
        if (frame >= members_[lane].frames) continue;
        const int exponent = exponent_of(min_of(totals[lane], Numbers::kMostMass));
        units_[lane] += exponent;
        factors[lane] =
            bit_cast<Real>(Bits<Real>{kExponentBias<Real> - exponent} << kMantissaBits<Real>);
      }
      const V factor = Machine::for_lanes([&](int lane) { return factors[lane]; });
      machine_.for_packs(cells(plan_.emitting), [&](std::int64_t at) {
        Machine::store(nodes + at, Machine::load(nodes + at) * factor);
      });
    }
    machine_.sync();
  }

  PATHSUM_TEAM void sweep_backward(std::int64_t window, bool is_first) {
    const std::int64_t begin = extent_.windows().begin(window);
    const std::int64_t last = extent_.windows().end(window) - 1;
    const Doubles forward_units = units_;
    if constexpr (kScaled) {
      for (int lane = 0; lane < kWidth && !is_first; ++lane) units_[lane] = scale(last, lane).unit;
    }
    const Value* saved = checkpoint(window + 1);
    machine_.for_packs(cells(plan_.emitting), [&](std::int64_t at) {
      Machine::store(row(last - begin) + at, Machine::load(saved + at));
    });
    for (std::int64_t step = last; step >= begin; --step) {
      Value* nodes = row(step - begin);
      Value* next = step > begin ? row(step - begin - 1) : checkpoint(window);
      for (int lane = 0; lane < kWidth && machine_.is_leader(); ++lane) {
        nodes[cells(plan_.final_node()) + lane] = members_[lane].frames == step
                                                      ? Numbers::template one<Real>()
                                                      : Numbers::template zero<Real>();
      }
      machine_.sync();
      const Doubles reach = multiply(plan_.backward, weights_, nodes, next);
      for (int lane = 0; kScaled && is_first && lane < kWidth && machine_.is_leader(); ++lane) {
        scale(step, lane) = {units_[lane], reach[lane]};
      }
      if (step == 0) break;
      const Reals tops = load_emissions(step - 1);
      for (int lane = 0; is_first && lane < kWidth; ++lane) {
        if (step <= members_[lane].frames) offsets_[lane] += tops[lane];
      }
      emit(next, step - 1);
    }
    machine_.sync();
    if (!is_first) units_ = forward_units;
  }

  PATHSUM_TEAM RowScale& scale(std::int64_t step, int lane) const {
    return trellis_.scales[cells(step) + lane];
  }

  /// Finds the totals, and starts the forward pass if any utterance needs it.
  PATHSUM_TEAM bool conclude() {
    const bool is_float = real_dtype(problem_.scores.dtype) == DType::float32;
    bool goes_on = false;
    for (int lane = 0; lane < kWidth; ++lane) {
      Member& member = members_[lane];
      if (member.frames < 0) continue;
      sums_[lane] = checkpoint(0)[cells(kStartNode) + lane];
      sum_units_[lane] = units_[lane];
      totals_[lane] = offsets_[lane] + units_[lane] * std::numbers::ln2 + Numbers::log(sums_[lane]);
      if (!(offsets_[lane] < kInfinity<double>)) {
        member.status = Status::undefined;
      } else if (risk_[lane] == kInfinity<double>) {
        member.status = Status::imprecise;
      } else if (!is_finite(is_float ? static_cast<float>(totals_[lane]) : totals_[lane])) {
        member.status = totals_[lane] < 0 ? Status::impossible : Status::undefined;
      }
      goes_on |= member.status == Status::ok && (kScaled || extent_.needs_derivatives);
    }
    units_ = {};
    if constexpr (Numbers::kTier != Tier::best) {
      fill(trellis_.forward[0], plan_.emitting, Numbers::template zero<V>());
      for (int lane = 0; lane < kWidth && machine_.is_leader(); ++lane) {
        trellis_.forward[0][cells(kStartNode) + lane] = Numbers::template one<Real>();
      }
    }
    machine_.sync();
    return goes_on;
  }

  PATHSUM_TEAM void sweep_forward(std::int64_t window) {
    const std::int64_t begin = extent_.windows().begin(window);
    for (std::int64_t step = begin; step < extent_.windows().end(window); ++step) {
      if constexpr (Numbers::kTier == Tier::best) {
        follow_best(step, row(step - begin));
      } else {
        step_forward(step, row(step - begin));
      }
    }
    machine_.sync();
  }

  PATHSUM_TEAM void step_forward(std::int64_t step, const Value* ahead) {
    Value* nodes = step % 2 == 0 ? trellis_.forward[0] : trellis_.forward[1];
    Value* next = step % 2 == 0 ? trellis_.forward[1] : trellis_.forward[0];
    const Doubles reach =
        multiply(plan_.forward, weights_ + plan_.backward.slot_count, nodes, next);
    for (int lane = 0; kScaled && lane < kWidth; ++lane) {
      if (!is_live(lane, step)) continue;
      const std::int64_t later = min_of(step + 1, members_[lane].frames);
      const double other = max_of(scale(step, lane).reach, scale(later, lane).reach);
      risk_[lane] = max_of(reach[lane] + other, risk_[lane]);
    }
    if (counts_ != nullptr) count_links(step, nodes, ahead);
    if (step == extent_.frames) return;
    load_emissions(step);
    if (problem_.needs_gradient()) write_occupancy(step, next, ahead);
    emit(next, step);
  }

  PATHSUM_TEAM void count_links(std::int64_t step, const Value* nodes, const Value* ahead) {
    Each<Value, kWidth> factors{};
    bool has_weight = false;
    for (int lane = 0; lane < kWidth; ++lane) {
      if (!is_live(lane, step)) continue;
      const double weight = problem_.weight(members_[lane].utterance);
      has_weight |= weight != 0;
      if constexpr (kScaled) {
        const double unit = units_[lane] + scale(step, lane).unit - sum_units_[lane];
        factors[lane] = static_cast<Real>(weight / sums_[lane] * ::exp2(unit));
      } else {
        factors[lane] = {weight / sums_[lane].mantissa, -sums_[lane].exponent};
      }
    }
    if (has_weight) machine_.count(plan_.backward, weights_, nodes, ahead, factors, counts_);
  }

  /// Each frame is divided by its own sum, so that rounding does not build up in it.
  PATHSUM_TEAM void write_occupancy(std::int64_t frame, const Value* arriving, const Value* ahead) {
    const auto product = [&](std::int64_t at) {
      return Numbers::times(Machine::load(arriving + at), Machine::load(ahead + at));
    };
    V top = splat<V>(-kInfinity<Real>);  // NOLINT(misc-const-correctness): wide numbers change it
    if constexpr (!kScaled) {
      machine_.for_packs(cells(plan_.emitting),
                         [&](std::int64_t at) { top = max_of(product(at).exponent, top); });
      top = splat<V>(machine_.highest_of_each(top)[0]);
    }
    machine_.for_packs(cells(plan_.emitting), [&](std::int64_t at) {
      V share;
      if constexpr (kScaled) {
        share = product(at) + Numbers::kLeastProduct;
      } else {
        share = relative_to(product(at), top);
      }
      Machine::store(trellis_.node_shares + at, share);
    });
    machine_.sync();
    const Reals totals = machine_.sum_of_each(
        machine_.sum_classes(plan_, trellis_.node_shares, trellis_.class_shares));

    // What is left of a floor is not to be mistaken for a path.
    const auto least =
        static_cast<Real>(problem_.gradient.dtype == DType::float64 ? 0x1p-600 : 0x1p-50);
    for (int lane = 0; lane < kWidth; ++lane) {
      if (!is_live(lane, frame + 1)) continue;
      const std::int64_t utterance = members_[lane].utterance;
      const Real inverse = totals[lane] > 0 ? 1 / totals[lane] : 0;
      const auto weight = static_cast<Real>(problem_.weight(utterance));
      const Real* shares = trellis_.class_shares + lane;
      const Real* scores = trellis_.scores + lane;
      write_frame(machine_, problem_, plan_, utterance, frame, 0, 0, plan_.class_count,
                  [=](std::int64_t at) {
                    const Real share = shares[at * kWidth] * inverse;
                    const bool is_taken = share > least && scores[at * kWidth] > -kInfinity<Real>;
                    return (is_taken ? share : 0) * weight;
                  });
    }
  }

  /// From `node_`, through any silent nodes, to the one that emits this frame.
  PATHSUM_TEAM void follow_best(std::int64_t frame, const Value* ahead) {
    const Product& product = plan_.backward;
    const std::int64_t utterance = members_[0].utterance;
    const double weight = problem_.weight(utterance);
    do {
      const Panel& panel = product.panels[plan_.places[node_] / kPanelRows];
      const int place = plan_.places[node_] % kPanelRows;
      double best = -kInfinity<double>;
      std::int32_t best_step = 0;
      machine_.for_each(0, panel.steps(), [&](std::int32_t step) {
        const double score =
            weights_[panel.slot(step, place)] + ahead[product.columns[panel.column(step, place)]];
        if (score > best) best_step = step;
        best = max_of(score, best);
      });
      const bool has_best = machine_.highest(best) == best;
      best_step =
          -static_cast<std::int32_t>(machine_.highest(has_best ? -best_step : -panel.steps()));
      if (counts_ != nullptr && machine_.is_leader())
        counts_[panel.slot(best_step, place)] += weight;
      node_ = product.columns[panel.column(best_step, place)];
      machine_.advance(20 + panel.steps());
    } while (node_ >= plan_.emitting && node_ != plan_.final_node());
    if (frame == extent_.frames || !problem_.needs_gradient()) return;
    const std::int32_t taken = plan_.node_classes[node_];
    write_frame(machine_, problem_, plan_, utterance, frame, 0, taken, taken + 1,
                [=](std::int32_t) { return weight; });
  }

  PATHSUM_TEAM void finish(int lane) {
    Member& member = members_[lane];  // NOLINT(misc-const-correctness): scaled numbers change it
    if (member.frames < 0) return;
    if constexpr (kScaled) {
      // Each frame has three floors in each direction.
      const double floors =
          Numbers::kFloorExponent + ::log2(8 * static_cast<double>(member.frames + 1));
      const double sum = sum_units_[lane] + ::log2(static_cast<double>(sums_[lane]));
      if (member.status == Status::ok && !(risk_[lane] + floors - sum <= Numbers::kTolerance)) {
        member.status = Status::imprecise;
      }
    }
    if (member.status == Status::imprecise) return;
    const bool is_undefined = member.status == Status::undefined;
    if (machine_.is_leader()) {
      const double failure = is_undefined ? kNaN<double> : -kInfinity<double>;
      store_real(problem_.totals, member.utterance,
                 member.status == Status::ok ? totals_[lane] : failure);
    }
    // A total that the caller masked out gives no NaN.
    const bool spreads_nan = is_undefined && problem_.weight(member.utterance) != 0;
    if (spreads_nan) set_counts(kNaN<double>);
    for (std::int64_t frame = member.status == Status::ok ? member.frames : 0;
         frame < problem_.gradient.shape[1]; ++frame) {
      const float filler = spreads_nan && frame < member.frames ? kNaN<float> : 0;
      write_frame(machine_, problem_, plan_, member.utterance, frame, filler, 0, 0,
                  [](std::int32_t) { return 0; });
      machine_.advance(problem_.gradient.shape[2]);
    }
  }

  Machine& machine_;
  const Problem& problem_;
  const PlanView& plan_;
  const Value* weights_;
  Shifts shifts_;
  Extent extent_;
  Trellis<Numbers> trellis_;
  double* counts_;

  Members members_{};
  Doubles offsets_{};           ///< the nats that were taken off the scores and the weights
  Doubles units_{};             ///< the power of two that the current pass's scaled numbers are in
  Each<Value, kWidth> sums_{};  ///< over all paths, in `sum_units_`, without the offsets
  Doubles sum_units_{};
  Doubles totals_{};
  /// A floor adds to the sum at most itself times all that the other pass holds at that frame. This
  /// is the log2 of the most that any could have added, if `kFloor` were 1.
  Doubles risk_{};
  Node node_ = kStartNode;  ///< how far the best path has been followed
};

}  // namespace pathsum::detail::graph
