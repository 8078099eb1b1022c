// A decoder's tables, or its hotwords, on a GPU.
#pragma once

#include <memory>
#include <span>

#include "core/arena.h"
#include "core/cache.h"
#include "core/call.h"
#include "core/gpu.h"
#include "core/workspace.h"

namespace pathsum::detail::decode {

/// The view, with its arrays on the GPU. They are copied once, and last as long as the cache.
template <class View>
const View& copy_on_gpu(const View& view, const Cache& cache, const char* what, const Call& call,
                        Device device) {
  struct Copy {
    View view;
    std::shared_ptr<void> memory;
  };
  const auto make = [&] {
    auto copy = std::make_shared<Copy>(Copy{view, nullptr});
    Arena sizer;
    copy->view.move_arrays([&]<class T>(std::span<const T> items) {
      sizer.take<T>(std::ssize(items));
      return items;
    });
    copy->memory = allocate_lasting(call, sizer.used(), device, what);
    Arena arena(copy->memory.get());
    copy->view.move_arrays([&]<class T>(std::span<const T> items) {
      T* placed = arena.take<T>(std::ssize(items));
      if (!items.empty())
        gpu::copy_and_wait(placed, items.data(), items.size_bytes(), device, call.context().stream);
      return std::span<const T>(placed, items.size());
    });
    return copy;
  };
  return cache.get<Copy>(device.index(), make)->view;
}

}  // namespace pathsum::detail::decode
