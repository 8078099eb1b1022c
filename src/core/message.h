// Building the text of errors and warnings.
#pragma once

#include <cstdint>
#include <locale>
#include <ostream>
#include <sstream>
#include <string>

#include "pathsum/array.h"

namespace pathsum::detail {

const char* name_of(DType dtype);
std::string name_of(Device device);
/// An element of an array as the user wrote it, even if it is no int64.
std::string show_element(const void* data, DType dtype, std::int64_t offset);

template <int Rank>
std::ostream& operator<<(std::ostream& out, const Dims<Rank>& dims) {
  for (int axis = 0; axis < Rank; ++axis) out << (axis == 0 ? "[" : ", ") << dims[axis];
  return out << ']';
}

/// Joins the parts, the same way in every locale.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

}  // namespace pathsum::detail
