#include "fsa/k2/rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <numeric>

#include "core/float_order.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kRows = "the ragged array";

template <class T>
struct Strided {
  const T* data;
  std::int64_t stride;

  PATHSUM_INLINE T operator[](std::int64_t index) const { return data[index * stride]; }
};

template <class Action>
Columns with_type(const Vector& values, const Task& task, Action action) {
  const auto as = [&]<class T>(T) {
    return action(Strided<T>{static_cast<const T*>(values.data), values.strides[0]});
  };
  switch (values.dtype) {
    case DType::int32:
      return as(std::int32_t{});
    case DType::int64:
      return as(std::int64_t{});
    case DType::float32:
      return as(float{});
    case DType::float64:
      return as(double{});
    default:
      task.fail<TypeError>("the values are ", name_of(values.dtype));
  }
}

/// An infinity becomes an integer type's extreme.
template <class T>
T saturated(double value) {
  using Limits = std::numeric_limits<T>;
  if (Limits::is_integer && !(value > static_cast<double>(Limits::lowest())))
    return Limits::lowest();
  if (Limits::is_integer && value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<T>(value);
}

[[noreturn]] void fail_to_index(Index index, std::int64_t size, const Task& task) {
  task.fail("an index is ", index, ", but must be -1 or below the size, which is ", size);
}

PATHSUM_INLINE bool is_present(Index index, std::int64_t size, const Task& task) {
  if (index < kNoIndex || index >= size) [[unlikely]] {
    fail_to_index(index, size, task);
  }
  return index != kNoIndex;
}

template <class T, class Item>
T log_sum(Rows::Bounds row, T initial, Item item) {
  T best = initial;
  for (Index at = row.begin; at < row.end; ++at) best = std::max(item(at), best);
  const T shift = std::isfinite(best) ? best : 0;
  double sum = std::exp(initial - shift);
  for (Index at = row.begin; at < row.end; ++at) sum += std::exp(item(at) - shift);
  return shift + std::log(static_cast<T>(sum));
}

template <class Reduce>
Column each_row(Rows rows, const Task& task, Reduce reduce) {
  const Fixed<decltype(reduce(Rows::Bounds{}))> results(rows.size(), task);
  for (std::int64_t row = 0; row < rows.size(); ++row) results[row] = reduce(rows.of(row, task));
  return results;
}

template <class T, class Item, class Combine>
Column folded(Rows rows, T initial, Item item, Combine combine, const Task& task) {
  return each_row(rows, task, [&](Rows::Bounds row) {
    T result = initial;
    for (Index at = row.begin; at < row.end; ++at) result = combine(result, item(at));
    return result;
  });
}

template <class T, class Item>
Column reduced(Rows rows, Reduction reduction, T initial, Item item, const Task& task) {
  const auto fold = [&](auto combine) { return folded(rows, initial, item, combine, task); };
  if (reduction == Reduction::sum) return fold(std::plus<T>());
  if (reduction == Reduction::max) return fold([](T a, T b) { return std::max(a, b); });
  if (reduction == Reduction::min) return fold([](T a, T b) { return std::min(a, b); });
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction == Reduction::logsumexp) {
      return each_row(rows, task, [&](Rows::Bounds row) { return log_sum(row, initial, item); });
    }
  }
  return each_row(rows, task, [&](Rows::Bounds row) {
    T best = initial;
    Index place = kNoIndex;
    for (Index at = row.begin; at < row.end; ++at) {
      const T value = item(at);
      // A mask, since the compiler would branch, and guess wrong.
      place += (at - place) & -static_cast<Index>(value >= best);
      best = std::max(best, value);
    }
    return place;
  });
}

/// An integer that rises with the value, so that even NaN has a place.
template <class T>
std::int64_t rank_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return to_ordered(value + 0.0);  // the sum turns -0 into 0
  }
}

/// A list, with its length and its first three items, which settle nearly every comparison.
struct Keyed {
  std::array<std::int64_t, 2> key;
  Index list;
};

std::array<std::int64_t, 2> key_of(Indexes list) {
  const auto item = [&](std::size_t at) { return at < list.size() ? list[at] : 0; };
  const auto joined = [](std::int64_t high, std::int64_t low) {
    return high * (std::int64_t{1} << 32) + (low - std::numeric_limits<Index>::min());
  };
  return {joined(std::ssize(list), item(0)), joined(item(1), item(2))};
}

}  // namespace

void Rows::fail_at(std::int64_t row, const Task& task) const {
  task.fail("row ", row, " runs from ", splits[row], " to ", splits[row + 1],
            ", but row_splits must rise from 0 to ", total);
}

Columns row_ids(Rows rows, const Task& task) {
  // Counting the rows that start at each item needs no branch on a row's length.
  const Fixed<Index> ids(rows.total + 1, task);
  std::fill_n(ids.data(), rows.total + 1, 0);
  for (std::int64_t row = 0; row < rows.size(); ++row) ++ids[rows.of(row, task).end];
  std::partial_sum(ids.data(), ids.data() + rows.total, ids.data());
  return {ids.less(1)};
}

Columns gather(const Vector& values, Indexes indexes, double filler, const Task& task) {
  return with_type(values, task, [&]<class T>(Strided<T> typed) -> Columns {
    const Fixed<T> results(std::ssize(indexes), task);
    const T absent = saturated<T>(filler);
    const std::int64_t size = values.size();
    for (std::int64_t at = 0; at < std::ssize(indexes); ++at) {
      const Index index = indexes[at];
      if (static_cast<std::uint64_t>(std::int64_t{index}) < static_cast<std::uint64_t>(size))
          [[likely]] {
        results[at] = typed[index];
      } else {
        if (index != kNoIndex) fail_to_index(index, size, task);
        results[at] = absent;
      }
    }
    return {results};
  });
}

void add_at(const MutableVector& sums, Indexes indexes, const Vector& values, const Task& task) {
  if (sums.dtype != values.dtype || values.size() != std::ssize(indexes)) {
    task.fail("there must be a value of the sums' type for each index");
  }
  with_type(values, task, [&]<class T>(Strided<T> typed) -> Columns {
    T* first = static_cast<T*>(sums.data);
    const std::int64_t size = sums.size();
    const std::int64_t stride = sums.strides[0];
    for (std::int64_t at = 0; at < std::ssize(indexes); ++at) {
      if (is_present(indexes[at], size, task)) first[indexes[at] * stride] += typed[at];
    }
    return {};
  });
}

Columns take_rows(Rows rows, Indexes chosen, const std::optional<Vector>& values,
                  const Task& task) {
  const Fixed<Index> splits(std::ssize(chosen) + 1, task);
  std::int64_t total = splits[0] = 0;
  for (std::int64_t at = 0; at < std::ssize(chosen); ++at) {
    if (is_present(chosen[at], rows.size(), task)) {
      const auto [begin, end] = rows.of(chosen[at], task);
      total += end - begin;
    }
    splits[at + 1] = static_cast<Index>(total);
  }
  const auto fill = [&](auto item) -> Columns {
    using Item = decltype(item(0));
    const Fixed<Item> items(checked_index(total, task), task);
    for (std::int64_t at = 0; at < std::ssize(chosen); ++at) {
      const Index begin = splits[at];
      const Index size = splits[at + 1] - begin;
      const Index from = size == 0 ? 0 : rows.splits[chosen[at]];
      for (Index place = 0; place < size; ++place) items[begin + place] = item(from + place);
    }
    return {splits, items};
  };
  if (!values) return fill([](Index place) { return place; });
  return with_type(*values, task,
                   [&](auto typed) { return fill([typed](Index place) { return typed[place]; }); });
}

Columns reduce_rows(Rows rows, const Vector& values, std::optional<Indexes> through,
                    Reduction reduction, double initial, const Task& task) {
  return with_type(values, task, [&]<class T>(Strided<T> typed) -> Columns {
    if (!through) {
      const auto item = [typed](Index at) { return typed[at]; };
      return {reduced(rows, reduction, saturated<T>(initial), item, task)};
    }
    const Index* indexes = through->data();
    const auto item = [=, size = values.size(), &task](Index at) {
      return is_present(indexes[at], size, task) ? typed[indexes[at]] : T{};
    };
    return {folded(rows, saturated<T>(initial), item, std::plus<T>(), task)};
  });
}

Columns drop_values(Rows rows, const Vector& values, double low, double high, const Task& task) {
  return with_type(values, task, [&]<class T>(Strided<T> typed) -> Columns {
    using Compared = std::conditional_t<std::is_integral_v<T>, double, T>;
    const auto stays = [from = static_cast<Compared>(low),
                        to = static_cast<Compared>(high)](T value) {
      const auto compared = static_cast<Compared>(value);
      return compared >= from && compared <= to ? 0 : 1;
    };
    Index count = 0;
    for (std::int64_t at = 0; at < rows.total; ++at) count += stays(typed[at]);
    const Fixed<Index> splits(rows.size() + 1, task);
    const Fixed<T> kept(std::int64_t{count} + 1, task);
    count = splits[0] = 0;
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const auto [begin, end] = rows.of(row, task);
      for (Index at = begin; at < end; ++at) {
        kept[count] = typed[at];
        count += stays(typed[at]);
      }
      splits[row + 1] = count;
    }
    return {splits, kept.less(1)};
  });
}

Columns sort_rows(Rows rows, const MutableVector& values, bool descending, const Task& task) {
  struct Ranked {
    std::int64_t rank;
    Index place;

    bool operator<(const Ranked& other) const {
      return rank != other.rank ? rank < other.rank : place < other.place;
    }
  };
  const Fixed<Index> places(rows.total, task);
  auto ranked = task.buffer<Ranked>(kRows);
  const Vector view(values.data, values.dtype, values.shape, values.strides);
  return with_type(view, task, [&]<class T>(Strided<T> typed) -> Columns {
    auto unsorted = task.buffer<T>(kRows);
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const auto [begin, end] = rows.of(row, task);
      ranked.resize_uninitialised(end - begin);
      unsorted.resize_uninitialised(end - begin);
      for (Index at = 0; at < ranked.size(); ++at) {
        const std::int64_t rank = rank_of(unsorted[at] = typed[begin + at]);
        ranked[at] = {descending ? ~rank : rank, at};
      }
      std::ranges::sort(ranked, std::less());
      for (Index at = 0; at < ranked.size(); ++at) {
        places[begin + at] = begin + ranked[at].place;
        static_cast<T*>(values.data)[(begin + at) * typed.stride] = unsorted[ranked[at].place];
      }
      task.advance(30 * ranked.size());
    }
    return {places};
  });
}

Columns spread(Rows rows, const Vector& values, const Task& task) {
  if (values.size() != rows.size()) {
    task.fail("there are ", values.size(), " values for ", rows.size(), " rows");
  }
  return with_type(values, task, [&]<class T>(Strided<T> typed) -> Columns {
    const Fixed<T> items(rows.total, task);
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const auto [begin, end] = rows.of(row, task);
      std::fill(items.data() + begin, items.data() + end, typed[row]);
    }
    return {items};
  });
}

Column pad_rows(Rows rows, const Vector& values, Padding padding, const Task& task) {
  std::int64_t width = 0;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    const auto [begin, end] = rows.of(row, task);
    width = std::max<std::int64_t>(width, end - begin);
  }
  return with_type(values, task, [&]<class T>(Strided<T> typed) -> Columns {
    const Fixed<T> matrix(rows.size() * width, task);
    std::fill_n(matrix.data(), rows.size() * width, saturated<T>(padding.filler));
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const auto [begin, end] = rows.of(row, task);
      T* line = matrix.data() + row * width;
      if (padding.repeats_edge && begin < end) {
        std::fill_n(line, width, typed[padding.is_on_left ? begin : end - 1]);
      }
      if (padding.is_on_left) line += width - (end - begin);
      for (Index at = begin; at < end; ++at) *line++ = typed[at];
    }
    return {matrix};
  })[0];
}

Columns unique_lists(Rows groups, Lists lists, const Task& task) {
  const auto compare = [&](const Keyed& first, const Keyed& second) {
    if (const auto sign = first.key <=> second.key; std::is_neq(sign)) return sign;
    const Indexes a = lists.of(first.list, task);
    const Indexes b = lists.of(second.list, task);
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
  };
  auto splits = task.buffer<Index>(kRows, 1);
  auto firsts = task.buffer<Index>(kRows);
  auto counts = task.buffer<Index>(kRows);
  auto order = task.buffer<Keyed>(kRows);
  for (std::int64_t group = 0; group < groups.size(); ++group) {
    const auto [begin, end] = groups.of(group, task);
    order.resize_uninitialised(end - begin);
    for (Index list = begin; list < end; ++list)
      order[list - begin] = {key_of(lists.of(list, task)), list};
    std::ranges::sort(order, [&](const Keyed& a, const Keyed& b) {
      const auto sign = compare(a, b);
      return std::is_eq(sign) ? a.list < b.list : std::is_lt(sign);
    });
    for (std::int64_t at = 0; at < order.size(); ++at) {
      if (at == 0 || std::is_neq(compare(order[at], order[at - 1]))) {
        firsts.push_back(order[at].list);
        counts.push_back(0);
      }
      ++counts.back();
    }
    splits.push_back(static_cast<Index>(firsts.size()));
    task.advance(100 * order.size());
  }
  return {Column::of(std::move(splits)), Column::of(std::move(firsts)),
          Column::of(std::move(counts))};
}

}  // namespace pathsum::detail::k2
