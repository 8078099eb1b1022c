// A running bound on the rank that a frame's candidates need, to be among the best so many.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/lanes.h"

namespace pathsum::detail::decode {

class RankHistogram {
 public:
  static constexpr int kBins = 128;

  /// It tells ranks apart from `top` down to `width` below that.
  void reset(double top, double width, std::int64_t wanted) {
    counts_.fill(0);
    top_ = top;
    bin_width_ = std::clamp(width, 1e-3, 32.0) / kBins;
    bins_a_nat_ = 1 / bin_width_;
    last_ = kBins - 1;
    spare_ = -wanted;
  }

  /// Better ranks have lower bins.
  PATHSUM_INLINE int bin_of(double rank) const {
    return static_cast<int>(min_of(max_of((top_ - rank) * bins_a_nat_, 0.0), kBins - 1.0));
  }

  /// Counts a new candidate. Gives a rank that the wanted number are above, or else -inf.
  PATHSUM_INLINE double add(double rank) {
    const int bin = bin_of(rank);
    if (bin > last_) return -kInfinity<double>;
    ++counts_[bin];
    if (++spare_ < counts_[last_] || last_ == 0) return -kInfinity<double>;
    while (last_ > 0 && spare_ >= counts_[last_]) spare_ -= counts_[last_--];
    return top_ - (last_ + 1.001) * bin_width_;
  }

 private:
  std::array<std::int32_t, kBins> counts_{};
  double top_ = 0;
  double bin_width_ = 1;
  double bins_a_nat_ = 1;
  int last_ = 0;            ///< the worst bin that is still needed
  std::int64_t spare_ = 0;  ///< how many more than are wanted lie in the bins up to that
};

}  // namespace pathsum::detail::decode
