// Views of arrays that the caller owns, in host or GPU memory.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>

namespace pathsum {

/// The type of an array's elements.
enum class DType : std::uint8_t {
  float16,
  bfloat16,
  float32,
  float64,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
};

/// Storage for an IEEE half. For another library's type, pass its pointer with a DType.
struct Float16 {
  std::uint16_t bits;  ///< the sign, exponent and fraction
};
/// Storage for a bfloat16.
struct BFloat16 {
  std::uint16_t bits;  ///< the sign, exponent and fraction
};

/// The DType of a C++ type.
template <class T>
constexpr DType dtype_of() {
  using enum DType;
  if constexpr (std::same_as<T, Float16>) {
    return float16;
  } else if constexpr (std::same_as<T, BFloat16>) {
    return bfloat16;
  } else if constexpr (std::same_as<T, float>) {
    return float32;
  } else if constexpr (std::same_as<T, double>) {
    return float64;
  } else if constexpr (std::signed_integral<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else {
    static_assert(std::unsigned_integral<T> && !std::same_as<T, bool>, "unsupported element type");
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  }
}

/// Where an array lives. The default is the host.
class Device {
 public:
  constexpr Device() = default;
  /// The host.
  static constexpr Device cpu() { return {}; }
  /// The GPU with this CUDA index.
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }

  /// Whether it is a GPU.
  constexpr bool is_cuda() const { return kind_ == Kind::cuda; }
  /// Which GPU it is; 0 for the host.
  constexpr int index() const { return index_; }
  constexpr bool operator==(const Device&) const = default;

 private:
  enum class Kind : std::uint8_t { cpu, cuda };

  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_ = Kind::cpu;
  int index_ = 0;
};

/// A shape or a set of strides. Braces take integers of any type: `{batch, frames, classes}`.
template <int Rank>
class Dims {
 public:
  /// All zeros.
  constexpr Dims() = default;
  /// One value for each axis.
  template <std::integral... Values>
    requires(sizeof...(Values) == Rank)
  // NOLINTNEXTLINE(misc-explicit-constructor)
  constexpr Dims(Values... values) : values_{static_cast<std::int64_t>(values)...} {}

  /// One axis's value.
  constexpr std::int64_t operator[](int axis) const { return values_[axis]; }
  constexpr std::int64_t& operator[](int axis) { return values_[axis]; }
  constexpr bool operator==(const Dims&) const = default;

 private:
  std::int64_t values_[Rank] = {};
};

/// An array of any element type. Strides count elements, and may be zero or negative.
template <int Rank, class Void = const void>
struct View {
  /// The element whose indices are all 0.
  Void* data = nullptr;
  /// The elements' type.
  DType dtype = DType::float32;
  /// The size of each axis.
  Dims<Rank> shape;
  /// The step along each axis.
  Dims<Rank> strides;
  /// Where `data` points.
  Device device;

  /// An empty array.
  constexpr View() = default;

  /// With any strides.
  constexpr View(Void* first, DType type, Dims<Rank> extents, Dims<Rank> steps, Device where = {})
      : data(first), dtype(type), shape(extents), strides(steps), device(where) {}

  /// Row-major, without gaps.
  constexpr View(Void* first, DType type, Dims<Rank> extents, Device where = {})
      : View(first, type, extents, row_major(extents), where) {}

  /// With any strides, and the pointer's element type.
  template <class T>
  constexpr View(T* first, Dims<Rank> extents, Dims<Rank> steps, Device where = {})
      : View(first, dtype_of<std::remove_const_t<T>>(), extents, steps, where) {}

  /// Row-major, with the pointer's element type.
  template <class T>
  constexpr View(T* first, Dims<Rank> extents, Device where = {})
      : View(first, extents, row_major(extents), where) {}

  /// A `std::vector`, `std::array` or `std::span` on the host. It must outlive the view, so a
  /// temporary is refused.
  template <std::ranges::contiguous_range Range>
    requires(Rank == 1 && std::ranges::borrowed_range<Range> &&
             std::is_arithmetic_v<std::ranges::range_value_t<Range>>)
  // NOLINTNEXTLINE(misc-explicit-constructor)
  constexpr View(Range&& range) : View(std::ranges::data(range), {std::ranges::size(range)}) {}

  /// A read-only view of an array that can be written.
  template <class Writable>
    requires(std::same_as<Writable, void> && std::is_const_v<Void>)
  // NOLINTNEXTLINE(misc-explicit-constructor)
  constexpr View(const View<Rank, Writable>& other)
      : View(other.data, other.dtype, other.shape, other.strides, other.device) {}

  /// The number of elements.
  constexpr std::int64_t size() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) count *= shape[axis];
    return count;
  }

 private:
  static constexpr Dims<Rank> row_major(Dims<Rank> extents) {
    Dims<Rank> steps;
    std::int64_t step = 1;
    for (int axis = Rank - 1; axis >= 0; --axis) {
      steps[axis] = step;
      step *= extents[axis];
    }
    return steps;
  }
};

/// A read-only array with one axis.
using Vector = View<1>;
/// An array with one axis, for a result.
using MutableVector = View<1, void>;
/// A read-only array with two axes.
using Matrix = View<2>;
using Scores = View<3>;               ///< [batch, time, classes]
using MutableScores = View<3, void>;  ///< [batch, time, classes]

}  // namespace pathsum
