// Finding things by their contents, where the caller keeps the things in an array.
#pragma once

#include <cstdint>

#include "core/buffer.h"
#include "core/prefetch.h"

namespace pathsum::detail {

/// Folds `value` into `hash`. Start from 0.
PATHSUM_INLINE std::uint64_t hash_with(std::uint64_t hash, std::uint64_t value) {
  const std::uint64_t product = (hash ^ value) * 0x9e3779b97f4a7c15U + 0x632be59bd9b4e019U;
  return product ^ (product >> 29);
}

/// The best 32 bits of a hash.
PATHSUM_INLINE std::uint32_t tag_of(std::uint64_t hash) {
  return static_cast<std::uint32_t>((hash * 0xd6e8feb86659fd93U) >> 32);
}

/// An open-addressed table of ids from 0. A slot holds part of its hash too, so that a probe seldom
/// reads the caller's array in vain, and growing never does.
class HashIndex {
 public:
  static constexpr std::int32_t kAbsent = -1;

  HashIndex(Budget& budget, const char* what)
      : budget_(&budget), what_(what), slots_(budget, what, kLeastSlots, Slot{}) {}

  std::int64_t size() const { return size_; }

  /// The id for which `matches(id)` holds, or kAbsent.
  template <class Matches>
  std::int32_t find(std::uint64_t hash, Matches matches) const {
    return slots_[probe(tag_of(hash), matches)].id;
  }

  /// As `find`, but if there is none, adds and returns `new_id`.
  template <class Matches>
  std::int32_t find_or_add(std::uint64_t hash, std::int32_t new_id, Matches matches) {
    if (4 * size_ >= 3 * slots_.size()) rehash(2 * slots_.size());
    const std::uint32_t tag = tag_of(hash);
    Slot& slot = slots_[probe(tag, matches)];
    if (slot.id == kAbsent) {
      slot = {tag, new_id};
      ++size_;
    }
    return slot.id;
  }

  void prefetch(std::uint64_t hash) const { detail::prefetch(&slots_[home_of(tag_of(hash))]); }

  void reserve(std::int64_t count) {
    if (4 * count > 3 * slots_.size()) rehash(count * 4 / 3 + 1);
  }

 private:
  static constexpr std::int64_t kLeastSlots = 16;

  struct Slot {
    std::uint32_t tag = 0;
    std::int32_t id = kAbsent;
  };

  /// Rises with the tag, so that growing reads and writes in order.
  std::int64_t home_of(std::uint32_t tag) const {
    return static_cast<std::int64_t>((tag * static_cast<std::uint64_t>(slots_.size())) >> 32);
  }

  template <class Matches>
  std::int64_t probe(std::uint32_t tag, Matches matches) const {
    std::int64_t at = home_of(tag);
    while (slots_[at].id != kAbsent && !(slots_[at].tag == tag && matches(slots_[at].id))) {
      if (++at == slots_.size()) at = 0;
    }
    return at;
  }

  void rehash(std::int64_t slot_count) {
    constexpr std::int64_t kMostSlots = std::int64_t{1} << 32;  // twice the most ids
    const Buffer<Slot> old =
        std::exchange(slots_, {*budget_, what_, std::min(slot_count, kMostSlots), Slot{}});
    for (const Slot& slot : old) {
      if (slot.id != kAbsent) slots_[probe(slot.tag, [](std::int32_t) { return false; })] = slot;
    }
  }

  Budget* budget_;
  const char* what_;
  Buffer<Slot> slots_;
  std::int64_t size_ = 0;
};

}  // namespace pathsum::detail
