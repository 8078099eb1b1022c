// The working memory for some utterances that are summed side by side.
//
// Each array of nodes or classes holds `width` values for each, one an utterance. Row r of the
// trellis is the backward pass's state after r frames: its silent nodes have what is still to come
// from there, and its emitting nodes what is to come if frame r is emitted in them.
#pragma once

#include <cstdint>

#include "core/arena.h"
#include "core/windows.h"
#include "loss/graph/numbers.h"

namespace pathsum::detail::graph {

/// The power of two that a row of scaled numbers is in, and that which its sum does not pass.
struct RowScale {
  double unit;
  double reach;
};

struct Extent {
  std::int64_t width;
  std::int64_t frames;  ///< the longest utterance's
  /// The rows that are held at once. Without derivatives, the second pass needs none of them.
  std::int64_t window;
  bool needs_derivatives;

  PATHSUM_INLINE Windows windows() const { return {frames + 1, window}; }
};

template <class Numbers>
struct Trellis {
  using Real = typename Numbers::Real;
  using Value = Cell<Numbers>;

  Real* scores;        ///< [classes]: the frame's
  Value* emissions;    ///< [classes]
  Real* class_shares;  ///< [classes]
  Real* node_shares;   ///< [emitting]
  Value* forward[2];   ///< [nodes]
  RowScale* scales;    ///< [frames + 1]
  Value* checkpoints;  ///< [windows + 1, emitting]: what each window starts from, and the result
  Value* rows;         ///< [window, nodes]

  PATHSUM_INLINE Trellis(Arena& arena, const PlanView& plan, const Extent& extent)
      : scores(arena.take<Real>(extent.width * plan.padded_classes)),
        emissions(arena.take<Value>(extent.width * plan.padded_classes)),
        class_shares(arena.take<Real>(extent.width * plan.padded_classes)),
        node_shares(arena.take<Real>(extent.width * plan.emitting)),
        forward{arena.take<Value>(extent.width * plan.nodes),
                arena.take<Value>(extent.width * plan.nodes)},
        scales(arena.take<RowScale>(kIsScaled<Numbers> ? extent.width * (extent.frames + 1) : 0)),
        checkpoints(arena.take<Value>(
            product(extent.width * plan.emitting,
                    extent.needs_derivatives ? extent.windows().count() + 1 : 1))),
        rows(arena.take<Value>(product(extent.width * plan.nodes, extent.window))) {}

 private:
  /// Saturates, as an arena does.
  static PATHSUM_INLINE std::int64_t product(std::int64_t a, std::int64_t b) {
    return min_of(b, (std::int64_t{1} << 61) / a) * a;
  }
};

/// How much memory a trellis needs, as a function of its window.
class TrellisBytes {
 public:
  TrellisBytes(Tier tier, const PlanView& plan, std::int64_t width, std::int64_t frames,
               bool needs_derivatives)
      : tier_(tier), plan_(plan), extent_{width, frames, 1, needs_derivatives} {}

  std::int64_t operator()(std::int64_t window) const {
    Arena arena;
    visit_tier(tier_,
               [&]<class Numbers>(Numbers) { Trellis<Numbers>(arena, plan_, with(window)); });
    return arena.used();
  }

  std::int64_t least() const { return (*this)(within(0).window); }

  /// All the rows if they fit `budget`, and otherwise as few as can be: a second backward pass
  /// costs the same for any window.
  Extent within(std::int64_t budget) const {
    const std::int64_t rows = extent_.frames + 1;
    if (!extent_.needs_derivatives) return with(1);
    return with((*this)(rows) <= budget ? rows : leanest_window(rows, 1, *this));
  }

 private:
  Extent with(std::int64_t window) const {
    return {extent_.width, extent_.frames, window, extent_.needs_derivatives};
  }

  Tier tier_;
  const PlanView& plan_;
  Extent extent_;
};

/// For both products' slots, the backward one's first.
inline std::int64_t weight_bytes(Tier tier, const PlanView& plan) {
  const std::int64_t slots = std::int64_t{plan.backward.slot_count} + plan.forward.slot_count;
  const auto size = visit_tier(tier, []<class Numbers>(Numbers) { return sizeof(Cell<Numbers>); });
  return round_up(slots * static_cast<std::int64_t>(size), kArenaAlignment);
}

}  // namespace pathsum::detail::graph
