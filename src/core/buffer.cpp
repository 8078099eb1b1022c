#include "core/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

namespace pathsum::detail {
namespace {

#ifdef __linux__
constexpr std::size_t kHugePage = 2 << 20;

bool is_mapped(std::size_t bytes) { return bytes >= kHugePage / 8; }

void free_bytes(void* data, std::size_t bytes) {
  if (is_mapped(bytes)) {
    munmap(data, bytes);
  } else {
    std::free(data);
  }
}

/// Moves the old mapping, if there is one. Null on failure.
void* map_bytes(void* data, std::size_t from, std::size_t to) {
  void* mapped = is_mapped(from) ? mremap(data, from, to, MREMAP_MAYMOVE)
                                 : mmap(nullptr, to, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (to >= kHugePage) madvise(mapped, to, MADV_HUGEPAGE);  // only a hint
  return mapped;
}

/// Null on failure, with `data` untouched.
void* resize_bytes(void* data, std::size_t from, std::size_t to) {
  if (!is_mapped(from) && !is_mapped(to)) return std::realloc(data, to);
  void* resized = is_mapped(to) ? map_bytes(data, from, to) : std::malloc(to);
  if (resized == nullptr) return nullptr;
  if (is_mapped(from) != is_mapped(to) && from > 0) {
    std::memcpy(resized, data, std::min(from, to));
    free_bytes(data, from);
  }
  return resized;
}
#else
void free_bytes(void* data, std::size_t) { std::free(data); }
void* resize_bytes(void* data, std::size_t, std::size_t to) { return std::realloc(data, to); }
#endif

}  // namespace

void Budget::take(std::int64_t bytes, const char* what) {
  if (used_.fetch_add(bytes) + bytes <= call_.context().memory_limit) return;
  used_ -= bytes;
  call_.fail<LimitError>(what, " outgrew memory_limit, which is ", call_.context().memory_limit,
                         " bytes; raise memory_limit");
}

Block::~Block() {
  if (data_ == nullptr) return;
  free_bytes(data_, bytes_);
  budget_->give_back(bytes_);
}

void Block::resize(std::int64_t bytes) {
  if (bytes == bytes_) return;
  if (bytes == 0) {
    *this = Block(*budget_, what_);
    return;
  }
  budget_->take(bytes - bytes_ > 0 ? bytes - bytes_ : 0, what_);
  void* resized = resize_bytes(data_, bytes_, bytes);
  const std::int64_t held = resized == nullptr ? bytes_ : bytes;
  budget_->give_back(std::max(bytes, bytes_) - held);
  if (resized == nullptr) {
    budget_->call().fail<LimitError>("could not allocate ", bytes, " bytes for ", what_);
  }
  data_ = resized;
  bytes_ = bytes;
}

void Block::grow(std::int64_t bytes) {
  // Spare room counts against the limit, so large blocks take less of it.
  constexpr std::int64_t kSmall = 16 << 20;
  const std::int64_t step = bytes_ < kSmall ? std::max<std::int64_t>(bytes_, 64) : bytes_ / 4;
  resize(std::max(bytes, bytes_ + std::min(step, budget_->available() / 8)));
}

std::shared_ptr<const void> Block::release() && {
  if (data_ == nullptr) return nullptr;
  const std::int64_t bytes = std::exchange(bytes_, 0);
  budget_->give_back(bytes);
  return std::shared_ptr<void>(std::exchange(data_, nullptr),
                               [bytes](void* data) { free_bytes(data, bytes); });
}

void Block::swap(Block& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(what_, other.what_);
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
}

}  // namespace pathsum::detail
