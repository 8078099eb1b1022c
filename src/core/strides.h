// Where a view's elements lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/element.h"
#include "pathsum/array.h"

namespace pathsum::detail {

/// The bytes that a view touches, as offsets from its first element.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::size_t size() const { return static_cast<std::size_t>(end - begin); }
};

template <int Rank, class Void>
Span span_of(const View<Rank, Void>& view) {
  if (view.size() == 0) return {};
  Span span{0, size_of(view.dtype)};
  for (int axis = 0; axis < Rank; ++axis) {
    const std::int64_t reach = (view.shape[axis] - 1) * view.strides[axis] * size_of(view.dtype);
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

/// Row-major, without gaps.
template <int Rank, class Void>
bool is_contiguous(const View<Rank, Void>& view) {
  const View<Rank, Void> packed(view.data, view.dtype, view.shape);
  for (int axis = 0; axis < Rank && view.size() > 0; ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != packed.strides[axis]) return false;
  }
  return true;
}

/// Part of one axis. A view without data stays without.
template <int Rank, class Void>
View<Rank, Void> slice(View<Rank, Void> view, int axis, std::int64_t first, std::int64_t count) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  if (view.data != nullptr) {
    view.data = static_cast<Byte*>(view.data) + first * view.strides[axis] * size_of(view.dtype);
  }
  view.shape[axis] = count;
  return view;
}

struct FrameAt {
  std::int64_t utterance;
  std::int64_t frame;
};

/// Numbers the frames of a batch in the order in which they lie in memory.
template <class Void>
PATHSUM_INLINE FrameAt frame_at(const View<3, Void>& scores, std::int64_t number) {
  if (scores.strides[0] < scores.strides[1]) {
    return {number % scores.shape[0], number / scores.shape[0]};
  }
  return {number / scores.shape[1], number % scores.shape[1]};
}

}  // namespace pathsum::detail
