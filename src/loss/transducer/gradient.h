// From a cell's shares to its row of the gradient, on every back end.
#pragma once

#include <cstdint>

#include "core/exp.h"
#include "loss/transducer/problem.h"

namespace pathsum::detail::transducer {

/// Part 3: `gradient` = `upstream` times the losses' derivative.
struct Backward {
  Joiner joiner;
  Tape tape;
  double clamp;     ///< +inf for none
  Vector upstream;  ///< [batch]; null means ones
  MutableJoinerScores gradient;

  PATHSUM_INLINE double scale(std::int64_t utterance) const {
    return upstream.data == nullptr ? 1 : load_real(upstream, utterance);
  }
};

/// One row of the gradient.
template <class Real>
class RowGradient {
 public:
  PATHSUM_INLINE RowGradient(const Backward& work, std::int64_t number, double scale)
      : cell_(work.tape.cell<Real>(number)),
        columns_{work.joiner.blank, work.tape.classes[number]},
        share_(cell_.arcs.blank + cell_.arcs.label),
        clamp_(static_cast<Real>(work.clamp)),
        scale_(static_cast<Real>(scale)),
        from_logits_(work.joiner.from_logits) {}

  /// If not, the row holds only `filler`, and its scores need not be read. A smaller share would
  /// make denormals of the softmax's smallest terms.
  PATHSUM_INLINE bool has_share() const {
    return scale_ != 0 && share_ >= static_cast<Real>(kIsFloat<Real> ? 0x1p-36 : 0x1p-100);
  }

  /// A loss that the caller masked out gives no NaN.
  PATHSUM_INLINE float filler() const { return scale_ != 0 && is_nan(share_) ? kNaN<float> : 0; }

  PATHSUM_INLINE const ArcPair<std::int32_t>& columns() const { return columns_; }

  /// From logits, for columns that are neither arc's.
  template <class V>
  PATHSUM_INLINE V elsewhere(V logits) const {
    return min_of(softmax_term(logits), splat<V>(clamp_)) * scale_;
  }

  PATHSUM_INLINE Real at(std::int64_t column, Real score) const {
    Real value = from_logits_ ? softmax_term(score) : 0;
    if (column == columns_.blank) value -= cell_.arcs.blank;
    if (column == columns_.label) value -= cell_.arcs.label;
    return max_of(min_of(value, clamp_), -clamp_) * scale_;
  }

 private:
  template <class V>
  PATHSUM_INLINE V softmax_term(V logits) const {
    return exp_nonpositive(logits - cell_.softmax.top) * (share_ / cell_.softmax.sum);
  }

  Cell<Real> cell_;
  ArcPair<std::int32_t> columns_;
  Real share_;
  Real clamp_;
  Real scale_;
  bool from_logits_;
};

}  // namespace pathsum::detail::transducer
