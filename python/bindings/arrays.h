// Between DLPack arrays and the core's views.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "core/message.h"
#include "pathsum/array.h"
#include "pathsum/error.h"
#include "pathsum/targets.h"

namespace pathsum::python {

namespace nb = nanobind;

// With no type or layout to convert to, nanobind never makes a copy.
using Input = nb::ndarray<nb::ro>;
using Output = nb::ndarray<>;

/// Keeps `owned` alive for as long as an array needs it.
template <class Owned>
nb::capsule owner_of(Owned owned) {
  return {new Owned(std::move(owned)),
          [](void* pointer) noexcept { delete static_cast<Owned*>(pointer); }};
}

template <class T>
nb::ndarray<nb::numpy, T> to_numpy(std::vector<T>&& values) {
  T* data = values.data();
  const std::size_t size = values.size();
  return {data, {size}, owner_of(std::move(values))};
}

/// An array that owns `block`, for any library's `from_dlpack`. Null strides mean row-major.
nb::ndarray<nb::array_api> share(std::shared_ptr<void> block, const std::vector<std::size_t>& shape,
                                 const std::int64_t* strides, nb::dlpack::dtype dtype,
                                 Device device);

/// None is the host.
inline Device device_of(std::optional<int> gpu) { return gpu ? Device::cuda(*gpu) : Device::cpu(); }

nb::dlpack::dtype dlpack_type(DType dtype);
DType dtype_from_dlpack(nb::dlpack::dtype dtype, const char* name);
Device device_from_dlpack(int type, int index, const char* name);

/// A scalar counts as a vector of one.
template <int Rank, class Array>
auto view_of(const Array& array, const char* name) {
  View<Rank, std::remove_pointer_t<decltype(array.data())>> view;
  view.data = array.data();
  view.dtype = dtype_from_dlpack(array.dtype(), name);
  view.device = device_from_dlpack(array.device_type(), array.device_id(), name);
  if (Rank == 1 && array.ndim() == 0) {
    view.shape[0] = 1;
    return view;
  }
  if (array.ndim() != Rank) {
    throw ArgumentError(
        detail::message(name, " has ", array.ndim(), " axes, but must have ", Rank));
  }
  for (int axis = 0; axis < Rank; ++axis) {
    view.shape[axis] = static_cast<std::int64_t>(array.shape(axis));
    view.strides[axis] = array.stride(axis);
  }
  return view;
}

template <int Rank, class Array>
auto view_of(const std::optional<Array>& array, const char* name) {
  return array ? std::optional(view_of<Rank>(*array, name)) : std::nullopt;
}

/// How the leading axes of an array of frame scores are laid out.
enum class Layout : std::uint8_t { batch_first, time_first };

/// [batch, time, classes]. An array with two axes is one utterance.
template <class Array>
auto scores_of(const Array& array, const char* name, Layout layout = Layout::batch_first) {
  if (array.ndim() == 2) {
    const auto one = view_of<2>(array, name);
    return decltype(view_of<3>(array, name))(one.data, one.dtype, {1, one.shape[0], one.shape[1]},
                                             {0, one.strides[0], one.strides[1]}, one.device);
  }
  auto view = view_of<3>(array, name);
  if (layout == Layout::time_first) {
    std::swap(view.shape[0], view.shape[1]);
    std::swap(view.strides[0], view.strides[1]);
  }
  return view;
}

using MaybeInput = std::optional<Input>;
/// Ids, their lengths, and the scores' lengths.
using Transcripts = std::tuple<Input, MaybeInput, MaybeInput>;

Targets targets_of(const char* operation, const Transcripts& transcripts, bool is_batch);
inline Targets targets_of(const char* operation, const Transcripts& transcripts,
                          const Input& scores) {
  return targets_of(operation, transcripts, scores.ndim() == 3);
}

void bind_arrays(nb::module_& module);

}  // namespace pathsum::python
