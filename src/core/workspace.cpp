#include "core/workspace.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "core/gpu.h"
#include "core/strides.h"

namespace pathsum::detail {
namespace {

std::byte* align_up(void* pointer, std::int64_t alignment) {
  const auto address = reinterpret_cast<std::intptr_t>(pointer);
  return static_cast<std::byte*>(pointer) + (round_up(address, alignment) - address);
}

std::shared_ptr<void> allocate(const Context& context, std::size_t bytes, Device device) {
  try {
    if (context.allocator) return context.allocator(bytes, device);
    if (device.is_cuda()) return gpu::allocate_on_stream(bytes, device, context.stream);
    return {std::malloc(bytes), [](void* block) { std::free(block); }};
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace

Workspace::Workspace(const Call& call, std::int64_t bytes, Device device)
    : block_(allocate(call.context(), static_cast<std::size_t>(bytes + kOverhead), device)),
      data_(align_up(block_.get(), kArenaAlignment)) {
  if (block_ == nullptr) {
    call.fail<LimitError>("could not allocate ", bytes, " bytes of working memory on ",
                          name_of(device), "; a lower memory_limit makes the call use less");
  }
  if (!device.is_cuda()) advise_huge_pages(data_, bytes);
}

std::shared_ptr<void> allocate_lasting(const Call& call, std::int64_t bytes, Device device,
                                       const char* what) {
  const auto size = static_cast<std::size_t>(bytes);
  try {
    if (device.is_cuda()) return gpu::allocate(size, device);
    return {::operator new(size), [](void* block) { ::operator delete(block); }};
  } catch (const std::bad_alloc&) {
    call.fail<LimitError>("could not allocate ", bytes, " bytes on ", name_of(device), " for ",
                          what, "; free some memory there");
  }
}

void advise_huge_pages([[maybe_unused]] void* first, [[maybe_unused]] std::int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::int64_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  std::byte* begin = align_up(first, kHugePage);
  const std::int64_t whole_pages = (static_cast<std::byte*>(first) + bytes - begin) / kHugePage;
  madvise(begin, static_cast<std::size_t>(whole_pages * kHugePage), MADV_HUGEPAGE);  // only a hint
#endif
}

void advise_huge_pages(const MutableScores& array) {
  const Span span = span_of(array);
  advise_huge_pages(static_cast<std::byte*>(array.data) + span.begin, span.end - span.begin);
}

}  // namespace pathsum::detail
