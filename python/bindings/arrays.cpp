#include "bindings/arrays.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <functional>
#include <memory>
#include <new>
#include <numeric>
#include <utility>

#include "core/element.h"
#include "core/gpu.h"
#include "core/strides.h"

namespace pathsum::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype dlpack_type(Code code, std::uint8_t bits) {
  return {static_cast<std::uint8_t>(code), bits, 1};
}

/// In the order of `DType`.
constexpr std::array kDlpackTypes{
    dlpack_type(Code::Float, 16), dlpack_type(Code::Bfloat, 16), dlpack_type(Code::Float, 32),
    dlpack_type(Code::Float, 64), dlpack_type(Code::Int, 8),     dlpack_type(Code::Int, 16),
    dlpack_type(Code::Int, 32),   dlpack_type(Code::Int, 64),    dlpack_type(Code::UInt, 8),
    dlpack_type(Code::UInt, 16),  dlpack_type(Code::UInt, 32),   dlpack_type(Code::UInt, 64),
};

std::vector<std::size_t> shape_of(const Input& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

/// NumPy cannot export the bfloat16 of ml_dtypes, so it comes as uint16.
auto retype_as_bfloat16(const Output& bits) {
  const std::vector<std::size_t> shape = shape_of(Input(bits));
  return nb::ndarray<nb::array_api>(bits.data(), shape.size(), shape.data(), owner_of(bits),
                                    bits.stride_ptr(), python::dlpack_type(DType::bfloat16));
}

/// On the host it is aligned as JAX and TensorFlow need.
std::shared_ptr<void> allocate(std::size_t bytes, Device device) {
  if (device.is_cuda()) return detail::gpu::allocate(bytes, device);
  constexpr std::align_val_t kAlignment{64};
  return {::operator new(bytes, kAlignment),
          [](void* block) { ::operator delete(block, kAlignment); }};
}

auto empty(const std::vector<std::size_t>& shape, std::string_view dtype_name,
           std::optional<int> gpu) {
  std::size_t index = 0;
  while (dtype_name != detail::name_of(static_cast<DType>(index))) ++index;
  const nb::dlpack::dtype dtype = kDlpackTypes.at(index);
  const Device device = device_of(gpu);
  const std::size_t count =
      std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
  return share(allocate(count * dtype.bits / 8, device), shape, nullptr, dtype, device);
}

nb::tuple describe_array(const Input& array, const char* name) {
  return nb::make_tuple(nb::tuple(nb::cast(shape_of(array))),
                        detail::name_of(dtype_from_dlpack(array.dtype(), name)));
}

/// Copies an array, strides and all, from the host to a GPU or, with no `gpu`, back.
auto copy_to(const Input& array, std::optional<int> gpu) {
  View<4> view(array.data(), dtype_from_dlpack(array.dtype(), "the array"), {1, 1, 1, 1});
  if (array.ndim() > 4) throw ArgumentError("the array has more than 4 axes");
  for (int axis = 0; std::cmp_less(axis, array.ndim()); ++axis) {
    view.shape[axis] = static_cast<std::int64_t>(array.shape(axis));
    view.strides[axis] = array.stride(axis);
  }
  const detail::Span span = detail::span_of(view);
  const Device device = Device::cuda(gpu.value_or(array.device_id()));
  const std::shared_ptr<void> block = allocate(span.size(), gpu ? device : Device::cpu());
  if (span.size() > 0) {
    detail::gpu::copy_and_wait(block.get(), static_cast<const std::byte*>(view.data) + span.begin,
                               span.size(), device, nullptr);
  }
  return share({block, static_cast<std::byte*>(block.get()) - span.begin}, shape_of(array),
               array.stride_ptr(), array.dtype(), gpu ? device : Device::cpu());
}

}  // namespace

nb::ndarray<nb::array_api> share(std::shared_ptr<void> block, const std::vector<std::size_t>& shape,
                                 const std::int64_t* strides, nb::dlpack::dtype dtype,
                                 Device device) {
  void* data = block.get();
  const int device_type = device.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value;
  return {data,    shape.size(), shape.data(), owner_of(std::move(block)),
          strides, dtype,        device_type,  device.index()};
}

nb::dlpack::dtype dlpack_type(DType dtype) {
  return kDlpackTypes.at(static_cast<std::size_t>(dtype));
}

DType dtype_from_dlpack(nb::dlpack::dtype dtype, const char* name) {
  for (std::size_t index = 0; index < kDlpackTypes.size(); ++index) {
    if (dtype == kDlpackTypes.at(index)) return static_cast<DType>(index);
  }
  throw TypeError(detail::message(
      name,
      " must hold integers or floats of 16 to 64 bits, not booleans, complex numbers or the like"));
}

Device device_from_dlpack(int type, int index, const char* name) {
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Device::cpu();
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
    return Device::cuda(index);
  }
  throw ArgumentError(detail::message(name, " is on DLPack device type ", type,
                                      ", which pathsum cannot read; move it to the CPU"));
}

Targets targets_of(const char* operation, const Transcripts& transcripts, bool is_batch) {
  const Input& ids = std::get<0>(transcripts);
  const auto lengths = view_of<1>(std::get<1>(transcripts), "target_lengths");
  if (ids.ndim() != 1) return Targets::padded(view_of<2>(ids, "targets"), lengths);
  const Vector row = view_of<1>(ids, "targets");
  if (is_batch && lengths) return Targets::concatenated(row, *lengths);
  if (is_batch && row.size() > 0) {
    throw ArgumentError(detail::message(
        operation,
        ": the targets are one flat list, but the scores are a batch; give a list of ids "
        "for each utterance, or give target_lengths"));
  }
  const int rows = is_batch ? 0 : 1;
  return Targets::padded({row.data, row.dtype, {rows, row.size()}, {0, row.strides[0]}, row.device},
                         lengths);
}

void bind_arrays(nb::module_& module) {
  module.def("retype_as_bfloat16", retype_as_bfloat16);
  module.def("empty", empty, nb::arg(), nb::arg(), nb::arg().none());
  module.def("describe_array", describe_array);
  module.def("copy_to", copy_to, nb::arg(), nb::arg().none());
}

}  // namespace pathsum::python
