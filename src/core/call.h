// One call of an operation: its name, for messages, and the caller's Context.
#pragma once

#include <cstdint>
#include <string>

#include "core/element.h"
#include "core/message.h"
#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/error.h"

namespace pathsum::detail {

class Call {
 public:
  /// Validates the context, which must outlive this.
  Call(const char* operation, const Context& context);

  const char* operation() const { return operation_; }
  const Context& context() const { return context_; }

  /// The most threads that the call may use, at least 1.
  int threads() const;

  template <class Error = ArgumentError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw Error(message(operation_, ": ", parts...));
  }

  void warn(const std::string& text) const;

  /// Throws a LimitError unless `bytes`, the least that `what` needs, fit the memory limit.
  template <class Describe>
  void require_memory(std::int64_t bytes, Describe what) const {
    if (bytes <= context_.memory_limit) return;
    fail<LimitError>(what(), " needs at least ", bytes,
                     " bytes of working memory, but memory_limit is ", context_.memory_limit,
                     "; raise memory_limit");
  }

  /// Throws unless the view could describe real memory.
  template <int Rank, class Void>
  void check_view(const char* name, const View<Rank, Void>& view) const {
    for (int axis = 0; axis < Rank; ++axis) {
      if (view.shape[axis] < 0) fail(name, " has a negative size: ", view.shape);
    }
    if (view.size() > 0 && view.data == nullptr) fail(name, " is a null pointer");
    if (reinterpret_cast<std::intptr_t>(view.data) % size_of(view.dtype) != 0) {
      fail(name, " is not aligned for ", name_of(view.dtype), "; copy it first");
    }
  }

  template <int Rank, class Void>
  void check_output(const char* name, const View<Rank, Void>& view, const Dims<Rank>& shape,
                    DType dtype, Device device) const {
    check_view(name, view);
    if (view.shape != shape) fail(name, " has shape ", view.shape, ", but must have ", shape);
    if (view.dtype != dtype) {
      fail<TypeError>(name, " is ", name_of(view.dtype), ", but must be ", name_of(dtype));
    }
    if (view.device != device) {
      fail(name, " is on ", name_of(view.device), ", but the scores are on ", name_of(device));
    }
    for (int axis = 0; axis < Rank; ++axis) {
      if (view.size() > 0 && view.shape[axis] > 1 && view.strides[axis] == 0) {
        fail(name, " has a stride of 0, so its elements overlap");
      }
    }
  }

 private:
  const char* operation_;
  const Context& context_;
};

}  // namespace pathsum::detail
