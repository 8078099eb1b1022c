// Vector passes over the classes of one frame, at any stride and of any length.
#pragma once

#include "core/element.h"
#include "core/exp.h"
#include "core/simd.h"
#include "core/softmax.h"

namespace pathsum::detail::PATHSUM_ISA {

inline constexpr std::int64_t kCacheLine = 64;

/// Asks for the cache lines from `first` to `bytes` further on.
PATHSUM_INLINE void prefetch(const void* first, std::int64_t bytes) {
  for (std::int64_t at = bytes; at > 0; at -= kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(first) + bytes - at);
  }
  __builtin_prefetch(static_cast<const char*>(first) + bytes);
}

/// A vector's worth of a row's columns. `Packed` rows have a stride of 1 and fill a vector.
template <class Real, bool Packed>
struct Columns {
  static constexpr int kCount = kLanes<Real>;

  std::int64_t first;
  /// The lanes not seen before: rather than pass the end, the last vector overlaps the one before.
  Bits<Vec<Real>> fresh;

  /// Lanes past the end of the row hold -inf.
  template <class Element>
  PATHSUM_INLINE Vec<Real> of(const Row<const Element>& row) const {
    if constexpr (Packed) return load<Real>(row.data + first);
    Element gathered[kCount];
    for (int lane = 0; lane < kCount; ++lane) {
      gathered[lane] = first + lane < row.size ? row[first + lane]
                                               : from_real<Element>(-kInfinity<RealFor<Element>>);
    }
    return load<Real>(gathered);
  }

  template <class Element>
  PATHSUM_INLINE void write(const Row<Element>& row, Vec<Real> values) const {
    if constexpr (Packed) return store(row.data + first, values);
    Element converted[kCount];
    store(converted, values);
    for (int lane = 0; lane < kCount && first + lane < row.size; ++lane) {
      row[first + lane] = converted[lane];
    }
  }
};

/// Calls `visit` with `Columns` that cover the rows, which are all of one size.
template <class Real, class Visit, class First, class... Others>
PATHSUM_INLINE void for_columns(Visit visit, const First& row, const Others&... others) {
  using Mask = Bits<Vec<Real>>;
  constexpr int lanes = kLanes<Real>;
  const std::int64_t size = row.size;
  const auto cover = [&]<bool Packed>(std::bool_constant<Packed>) PATHSUM_INLINE_LAMBDA {
    std::int64_t first = 0;
    for (; first + lanes <= size; first += lanes) visit(Columns<Real, Packed>{first, ~Mask{}});
    if (first == size) return;
    const auto last = max_of<std::int64_t>(size - lanes, 0);
    visit(Columns<Real, Packed>{
        last, lane_numbers<Vec<Real>>() >= static_cast<Lane<Mask>>(first - last)});
  };
  const bool is_packed = size >= lanes && row.stride == 1 && ((others.stride == 1) && ...);
  is_packed ? cover(std::true_type{}) : cover(std::false_type{});
}

template <class Element>
PATHSUM_INLINE void fill(const Row<Element> row, float value) {
  using Real = RealFor<Element>;
  if (value == 0 && row.stride == 1) {
    __builtin_memset(row.data, 0, static_cast<std::size_t>(row.size) * sizeof(Element));
    return;
  }
  for_columns<Real>([&](auto columns) { columns.write(row, splat<Vec<Real>>(value)); }, row);
}

/// While it computes, this prefetches the row that lies `to_next` elements further on.
template <class Real, class Element>
PATHSUM_INLINE Softmax<Real> softmax_of(const Row<const Element> logits, std::int64_t to_next = 0) {
  using V = Vec<Real>;
  V tops = splat<V>(-kInfinity<Real>);
  V other_tops = tops;  // the two take turns, which halves the chain of dependent steps
  const auto add_to_tops = [&](auto columns) PATHSUM_INLINE_LAMBDA {
    const V higher = max_of(columns.of(logits), other_tops);
    other_tops = tops;
    tops = higher;
  };
  for_columns<Real>(add_to_tops, logits);
  const auto top = max_of_lanes(max_of(tops, other_tops));

  // In pieces, because a float that holds the top term would drop thousands of small ones.
  constexpr std::int64_t piece_size = 16 * kLanes<Real>;
  double sum = 0;
  for (std::int64_t done = 0; done < logits.size;) {
    const std::int64_t left = logits.size - done;
    const Row<const Element> piece{&logits[done], logits.stride,
                                   left < 2 * piece_size ? left : piece_size};
    V sums{};
    const auto add_to_sums = [&](auto columns) PATHSUM_INLINE_LAMBDA {
      prefetch(&piece[columns.first] + to_next, 0);
      const V terms = exp_nonpositive(columns.of(piece) - top);
      sums += columns.fresh ? terms : V{};
    };
    for_columns<Real>(add_to_sums, piece);
    sum += sum_of_lanes(sums);
    done += piece.size;
  }
  return {top, static_cast<Real>(sum)};
}

}  // namespace pathsum::detail::PATHSUM_ISA
