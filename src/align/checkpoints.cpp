#include "align/checkpoints.h"

#include <algorithm>
#include <cmath>

namespace pathsum::detail::alignment {
namespace {

/// With more rows at a level, little less is computed again.
constexpr std::int32_t kMostRows = 64;

std::int64_t power(std::int64_t base, int exponent) {
  std::int64_t result = 1;
  for (int factor = 0; factor < exponent; ++factor) result *= base;
  return result;
}

Plan with_levels(const ChainView& chain, int levels, std::int32_t rows) {
  Plan plan{levels, rows, {}, Plan::kFirstLevel};
  for (int level = 0; level < levels; ++level) {
    const std::int64_t width =
        round_up(widest_reach(chain, power(rows, levels - level)), kRowPadding);
    plan.widths[level] = static_cast<std::int32_t>(width);
    plan.doubles += 2 * width * rows;
  }
  return plan;
}

}  // namespace

std::int64_t widest_reach(const ChainView& chain, std::int64_t frames) {
  if (chain.depths == nullptr) return std::min<std::int64_t>(frames + 1, chain.size);
  Node most = 0;
  for (Node node = 0; node < chain.size; ++node)
    most = std::max(most, node + 1 - chain.first_to_reach(node, frames));
  return most;
}

Plan Plan::of(const ChainView& chain, std::int64_t frames, std::int64_t most_bytes) {
  Plan smallest{};
  for (int levels = 1;; ++levels) {
    auto rows = static_cast<std::int32_t>(std::pow(static_cast<double>(frames), 1.0 / levels));
    while (power(rows, levels) <= frames) ++rows;
    if (rows > kMostRows || (smallest.levels > 0 && rows == smallest.rows)) continue;
    const Plan plan = with_levels(chain, levels, rows);
    if (smallest.levels == 0 || plan.doubles < smallest.doubles) smallest = plan;
    if (plan.bytes() <= most_bytes || rows <= 2) return smallest;
  }
}

}  // namespace pathsum::detail::alignment
