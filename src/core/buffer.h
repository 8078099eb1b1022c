// Growing arrays, for work whose size is not known beforehand, held to the call's memory limit.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "core/call.h"

namespace pathsum::detail {

/// What the buffers of one call hold between them, on whichever threads.
class Budget {
 public:
  explicit Budget(const Call& call) : call_(call) {}

  const Call& call() const { return call_; }
  std::int64_t available() const { return call_.context().memory_limit - used_; }

  /// Throws a LimitError that names `what`, a noun phrase such as "the pairs of states".
  void take(std::int64_t bytes, const char* what);
  void give_back(std::int64_t bytes) { used_ -= bytes; }

 private:
  const Call& call_;
  std::atomic<std::int64_t> used_ = 0;
};

/// Charges a budget, for as long as it lives, for memory that is in no `Buffer`.
class Held {
 public:
  Held(Budget& budget, std::int64_t bytes, const char* what) : budget_(budget), bytes_(bytes) {
    budget.take(bytes, what);
  }
  ~Held() { budget_.give_back(bytes_); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

 private:
  Budget& budget_;
  std::int64_t bytes_;
};

/// Uninitialised bytes charged to a budget. A large block lies on huge pages, is resized without
/// copying, and goes straight back to the system.
class Block {
 public:
  Block() = default;
  Block(Budget& budget, const char* what) : budget_(&budget), what_(what) {}
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    Block(std::move(other)).swap(*this);
    return *this;
  }
  ~Block();

  void* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }

  /// Keeps the contents, as far as they fit.
  void resize(std::int64_t bytes);
  /// Resizes to at least `bytes`, with room to spare as far as the budget allows.
  void grow(std::int64_t bytes);
  /// The bytes, to outlive the budget.
  std::shared_ptr<const void> release() &&;

 private:
  void swap(Block& other) noexcept;

  Budget* budget_ = nullptr;
  const char* what_ = "";
  void* data_ = nullptr;
  std::int64_t bytes_ = 0;
};

/// An array that no longer changes, and what keeps it alive.
template <class T>
struct Frozen {
  std::span<const T> items;
  std::shared_ptr<const void> owner;
};

/// As a `std::vector`, but growth may throw a LimitError. It must not outlive its budget.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  /// It can only be assigned to.
  Buffer() = default;
  Buffer(Budget& budget, const char* what) : block_(budget, what) {}
  Buffer(Budget& budget, const char* what, std::int64_t size, const T& value)
      : block_(budget, what) {
    reserve(size);
    resize(size, value);
  }
  Buffer(Buffer&& other) noexcept
      : block_(std::move(other.block_)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    block_ = std::move(other.block_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return static_cast<T*>(block_.data()); }
  const T* data() const { return static_cast<const T*>(block_.data()); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](std::int64_t index) { return data()[index]; }
  const T& operator[](std::int64_t index) const { return data()[index]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  /// Takes a copy, so `item` may be one of this buffer's own.
  void push_back(T item) {
    resize_uninitialised(size_ + 1);
    back() = item;
  }
  void pop_back() { --size_; }
  /// The items must lie outside this buffer.
  void append(std::span<const T> items) {
    resize_uninitialised(size_ + std::ssize(items));
    std::ranges::copy(items, end() - std::ssize(items));
  }
  void clear() { size_ = 0; }

  void resize_uninitialised(std::int64_t size) {
    if (size > capacity()) [[unlikely]] {
      block_.grow(bytes_for(size));
    }
    size_ = size;
  }
  void resize(std::int64_t size, T value = {}) {
    const std::int64_t kept = std::min(size, size_);
    resize_uninitialised(size);
    std::fill(begin() + kept, end(), value);
  }
  void reserve(std::int64_t size) {
    if (size > capacity()) block_.resize(bytes_for(size));
  }
  void shrink_to_fit() { block_.resize(bytes_for(size_)); }

  Frozen<T> freeze() && {
    shrink_to_fit();
    const std::span<const T> items(data(), std::exchange(size_, 0));
    return {items, std::move(block_).release()};
  }

 private:
  static constexpr std::int64_t kItemBytes = sizeof(T);

  std::int64_t capacity() const {
    return static_cast<std::int64_t>(static_cast<std::size_t>(block_.bytes()) / sizeof(T));
  }
  /// An absurd size is left for the budget to refuse.
  static std::int64_t bytes_for(std::int64_t size) {
    return std::min(size, (std::int64_t{1} << 60) / kItemBytes) * kItemBytes;
  }

  Block block_;
  std::int64_t size_ = 0;
};

}  // namespace pathsum::detail
