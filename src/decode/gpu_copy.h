// A decoder's tables, or its hotwords, on a GPU.
#pragma once

#include <memory>
#include <new>
#include <span>

#include "core/arena.h"
#include "core/cache.h"
#include "core/call.h"
#include "core/gpu.h"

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
    try {
      copy->memory = gpu::allocate(static_cast<std::size_t>(sizer.used()), device);
    } catch (const std::bad_alloc&) {
      call.fail<LimitError>("could not allocate ", sizer.used(), " bytes on ", name_of(device),
                            " for ", what, "; free some memory there, or decode on the CPU");
    }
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
