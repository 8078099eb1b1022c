#include "core/message.h"

#include "core/element.h"

#include <array>

namespace pathsum::detail {

const char* name_of(DType dtype) {
  static constexpr std::array kNames{"float16", "bfloat16", "float32", "float64",
                                     "int8",    "int16",    "int32",   "int64",
                                     "uint8",   "uint16",   "uint32",  "uint64"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::string name_of(Device device) {
  return device.is_cuda() ? message("cuda:", device.index()) : "cpu";
}

std::string show_element(const void* data, DType dtype, std::int64_t offset) {
  if (is_floating(dtype)) return message(load_real(data, dtype, offset));
  if (dtype == DType::uint64) return message(static_cast<const std::uint64_t*>(data)[offset]);
  return message(load_integer(data, dtype, offset));
}

}  // namespace pathsum::detail
