// A language model's words, numbered from 0, in flat arrays.
//
// Finding words is most of the work of reading a model, so a slot holds a short word itself, and
// finding one reads nothing else.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "core/hash_index.h"
#include "core/prefetch.h"
#include "core/task.h"
#include "lang/ngram_view.h"

namespace pathsum::detail {

inline constexpr std::string_view kSentenceStart = "<s>";
inline constexpr std::string_view kSentenceEnd = "</s>";
inline constexpr std::string_view kUnknownWord = "<unk>";
inline constexpr std::string_view kSpaceWord = "<space>";

/// It owns nothing.
struct WordTable {
  /// A short word's bytes and length, or a longer one's hash.
  struct Key {
    std::uint64_t head = 0;
    std::uint32_t tail = 0;
  };
  struct Slot {
    std::uint64_t head = 0;
    std::uint32_t tail = 0;
    WordId id = kNoWord;
  };

  std::span<const char> text;
  std::span<const std::int64_t> offsets;  ///< [size + 1]
  std::span<const Slot> slots;

  WordId size() const { return static_cast<WordId>(offsets.size() - 1); }
  std::string_view operator[](WordId id) const {
    return {text.data() + offsets[id], text.data() + offsets[id + 1]};
  }

  /// `word` must not be empty.
  PATHSUM_INLINE WordId find(std::string_view word) const { return slots[probe(word)].id; }
  PATHSUM_INLINE void prefetch(std::string_view word) const {
    detail::prefetch(&slots[home_of(key_of(word))]);
  }

  /// The word's slot, or the empty one where it would go.
  PATHSUM_INLINE std::size_t probe(std::string_view word) const {
    const Key key = key_of(word);
    for (std::size_t at = home_of(key);; at = at + 1 == slots.size() ? 0 : at + 1) {
      const Slot& slot = slots[at];
      if (slot.head == key.head && slot.tail == key.tail &&
          (word.size() <= kShortWord || (*this)[slot.id] == word)) {
        return at;
      }
      if (slot.id == kNoWord) return at;
    }
  }

  PATHSUM_INLINE static Key key_of(std::string_view word) {
    const std::size_t size = word.size();
    if (size > kShortWord) [[unlikely]] {
      std::uint64_t hash = size;
      for (std::size_t at = 0; at + 8 < size; at += 8) {
        hash = hash_with(hash, load<std::uint64_t>(&word[at]));
      }
      return {hash_with(hash, load<std::uint64_t>(&word[size - 8])), kShortWord + 1};
    }
    // Overlapping loads cover each length without a branch on it, which would be mispredicted:
    // the first four bytes and the last four, if there are four, and three in the middle.
    static constexpr char kZeros[4] = {};
    const std::size_t has_four = size >= 4 ? 1 : 0;
    const char* const sources[2] = {kZeros, word.data()};
    const char* source = sources[has_four];
    const std::size_t middle = size / 2;
    return {
        load<std::uint32_t>(source) | load<std::uint32_t>(source + has_four * (size - 4)) << 32,
        static_cast<std::uint32_t>(size | load<std::uint8_t>(&word[middle]) << 8 |
                                   load<std::uint8_t>(&word[middle - (size > 1 ? 1 : 0)]) << 16 |
                                   load<std::uint8_t>(&word[middle + (size > 2 ? 1 : 0)]) << 24)};
  }

 private:
  static constexpr std::uint32_t kShortWord = 11;

  PATHSUM_INLINE std::size_t home_of(Key key) const {
    const std::uint64_t hash = (hash_with(0, key.head) + key.tail) * 0xd6e8feb86659fd93U >> 32;
    return hash * slots.size() >> 32;
  }

  template <class T>
  PATHSUM_INLINE static std::uint64_t load(const char* bytes) {
    T value = 0;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }
};

struct FrozenWords {
  Frozen<char> text;
  Frozen<std::int64_t> offsets;
  Frozen<WordTable::Slot> slots;

  WordTable table() const { return {text.items, offsets.items, slots.items}; }
};

class GrowingWords {
 public:
  explicit GrowingWords(const Task& task);

  /// Valid until the words change.
  WordTable table() const { return {text_, offsets_, slots_}; }
  WordId size() const { return table().size(); }

  /// The word must be new, and not empty.
  WordId add(std::string_view word);
  /// To a new word of the same length.
  void rename(WordId id, std::string_view word);

  FrozenWords freeze() &&;

 private:
  void index(WordId id);
  void reindex();

  const Task& task_;
  Buffer<char> text_;
  Buffer<std::int64_t> offsets_;
  Buffer<WordTable::Slot> slots_;
};

}  // namespace pathsum::detail
