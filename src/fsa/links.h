// The arcs inside one cyclic component, as the solvers for its cycles read them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/buffer.h"
#include "fsa/graph.h"

namespace pathsum::detail {

inline constexpr const char* kCycleSums = "the sums over cycles";

/// A cycle whose score is further than this from 0 is never put down to rounding.
inline constexpr double kMostDoubt = 1e-3;

struct Link {
  State other;
  double score;
};

/// The component's states are numbered from 0.
struct Links {
  Buffer<Link> all;
  Buffer<std::int64_t> offsets;
  /// The states, in an order that most links pass scores forwards in.
  Buffer<State> flow_order;
  /// The relative error that storing a score may have given it.
  double rounding = 0;

  explicit Links(Budget& budget)
      : all(budget, kCycleSums), offsets(budget, kCycleSums), flow_order(budget, kCycleSums) {}

  State size() const { return static_cast<State>(offsets.size() - 1); }
  std::span<const Link> of(State state) const {
    return {all.data() + offsets[state], all.data() + offsets[state + 1]};
  }
  /// How far the intended score may be from this one. Huge scores tend to be exact, and to cancel.
  double doubt(double score) const { return rounding * std::min(std::abs(score), 64.0); }
};

}  // namespace pathsum::detail
