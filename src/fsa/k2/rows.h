// Ragged arrays on the host: the loops that would take several passes as tensor operations.
//
// The arrays are a user's, and may have been written to, so every index is checked.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "core/task.h"

namespace pathsum::detail::k2 {

/// k2 counts in 32 bits, and -1 stands for nothing.
using Index = std::int32_t;
using Indexes = std::span<const Index>;
inline constexpr Index kNoIndex = -1;

inline Index checked_index(std::int64_t count, const Task& task) {
  if (count > std::numeric_limits<Index>::max()) {
    task.fail<LimitError>("the result would have ", count, " elements, but k2's limit is 2^31 - 1");
  }
  return static_cast<Index>(count);
}

/// The rows into which `splits`, which is not empty, cuts `total` items.
struct Rows {
  Indexes splits;
  std::int64_t total = 0;

  struct Bounds {
    Index begin;
    Index end;
  };

  std::int64_t size() const { return std::ssize(splits) - 1; }

  PATHSUM_INLINE Bounds of(std::int64_t row, const Task& task) const {
    const Bounds bounds{splits[row], splits[row + 1]};
    if (bounds.begin < 0 || bounds.begin > bounds.end || bounds.end > total) [[unlikely]] {
      fail_at(row, task);
    }
    return bounds;
  }

 private:
  [[noreturn]] void fail_at(std::int64_t row, const Task& task) const;
};

/// Rows of 32-bit integers.
struct Lists {
  Rows rows;
  const Index* values = nullptr;

  std::int64_t size() const { return rows.size(); }
  PATHSUM_INLINE Indexes of(std::int64_t row, const Task& task) const {
    const auto [begin, end] = rows.of(row, task);
    return {values + begin, values + end};
  }
};

/// An array that has been made, of any type.
struct Column {
  std::shared_ptr<const void> data;
  std::int64_t size = 0;
  DType dtype = DType::int32;

  template <class T>
  static Column of(Buffer<T>&& buffer) {
    const Frozen<T> frozen = std::move(buffer).freeze();
    const Vector view(frozen.items.data(), {std::ssize(frozen.items)});
    return {frozen.owner, view.size(), view.dtype};
  }
};
using Columns = std::vector<Column>;

/// An uninitialised result whose size is known. Unless it is large it comes from the heap, which
/// reuses its pages: faulting in fresh ones would take longer than filling them.
template <class T>
class Fixed {
 public:
  Fixed(std::int64_t size, const Task& task) {
    constexpr std::int64_t kMostOnHeap = std::int64_t{16 << 20} / sizeof(T);
    if (size <= kMostOnHeap) {
      const auto block = std::make_shared_for_overwrite<T[]>(size);  // NOLINT(*-c-arrays)
      data_ = block.get();
      column_ = {{block, data_}, size, dtype_of<T>()};
      return;
    }
    auto buffer = task.buffer<T>("the result");
    buffer.reserve(size);
    buffer.resize_uninitialised(size);
    data_ = buffer.data();
    column_ = Column::of(std::move(buffer));
  }

  T* data() const { return data_; }
  T& operator[](std::int64_t index) const { return data_[index]; }
  /// Leaves out the last `count`.
  Column less(std::int64_t count) const {
    return {column_.data, column_.size - count, column_.dtype};
  }
  operator Column() const { return column_; }  // NOLINT(*-explicit-*)

 private:
  T* data_ = nullptr;
  Column column_;
};

enum class Reduction : std::uint8_t { sum, max, min, argmax, logsumexp };

// Values may be int32, int64, float32 or float64.

/// The row of each item.
Columns row_ids(Rows rows, const Task& task);

/// `values[indexes]`, with `filler` for kNoIndex.
Columns gather(const Vector& values, Indexes indexes, double filler, const Task& task);

/// Adds `values[i]` to `sums[indexes[i]]`. The two are of one type.
void add_at(const MutableVector& sums, Indexes indexes, const Vector& values, const Task& task);

/// The splits of the chosen rows, and their values or else their items' places. kNoIndex chooses an
/// empty row.
Columns take_rows(Rows rows, Indexes chosen, const std::optional<Vector>& values, const Task& task);

/// One result for each row, starting from `initial`. With `through`, which is only for sums, item i
/// is `values[through[i]]`. Of equal values, argmax gives the last.
Columns reduce_rows(Rows rows, const Vector& values, std::optional<Indexes> through,
                    Reduction reduction, double initial, const Task& task);

/// The splits and the values that are left without those from `low` to `high`.
Columns drop_values(Rows rows, const Vector& values, double low, double high, const Task& task);

/// A stable sort of each row, in place. Gives where each item came from.
Columns sort_rows(Rows rows, const MutableVector& values, bool descending, const Task& task);

/// Each row's value, for each of its items.
Columns spread(Rows rows, const Vector& values, const Task& task);

struct Padding {
  double filler = 0;
  /// Only an empty row then gets the filler.
  bool repeats_edge = false;
  bool is_on_left = false;
};

/// A matrix as wide as the longest row.
Column pad_rows(Rows rows, const Vector& values, Padding padding, const Task& task);

/// For each group of lists, its distinct ones, by length and then by value. Gives the groups' new
/// splits, the first list of each kind, and how many there are of it.
Columns unique_lists(Rows groups, Lists lists, const Task& task);

}  // namespace pathsum::detail::k2
