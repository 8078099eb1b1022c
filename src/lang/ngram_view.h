// An n-gram model as a deterministic automaton with failure arcs, over flat arrays that hold no
// pointers, and so work as they are from a mapped file or on a GPU.
//
// A state is a history that matters: one that some n-gram extends, or that has a back-off score.
// An entry is an n-gram. Entries are sorted by state and then by word. State 0 is the empty
// history, and the others are numbered in the order of the n-grams that they stand for, so shorter
// histories come first.
#pragma once

#include <cstdint>

#include "core/lanes.h"

namespace pathsum::detail {

using WordId = std::int32_t;
inline constexpr WordId kNoWord = -1;

using NgramState = std::int32_t;
/// Its entries are every word, each at its own id.
inline constexpr NgramState kEmptyHistory = 0;

struct NgramEntry {
  WordId word;
  float score;
  /// The longest end of this n-gram that is a state.
  NgramState next;
};

struct NgramHistory {
  std::int32_t first_entry;
  /// The longest shorter history that is a state. The empty history has itself.
  NgramState backoff_state;
  float backoff_score;
};

struct NgramStep {
  double score;
  NgramState next;
};

/// Where a state with many entries keeps its guides. They divide the words into buckets, and give
/// the first entry of each, and then the end of the last.
struct NgramGuides {
  static constexpr std::int32_t kEntriesPerGuide = 4;
  /// A state with no more entries than this has none.
  static constexpr std::int32_t kFewEntries = 16;

  std::int32_t first;
  std::int32_t buckets;

  /// Guides lie in step with the entries, so they need no offsets of their own.
  PATHSUM_INLINE NgramGuides(std::int32_t begin, std::int32_t end)
      : first((begin + kEntriesPerGuide - 1) / kEntriesPerGuide),
        buckets(end / kEntriesPerGuide - first - 1) {}

  PATHSUM_INLINE std::int32_t guide_at(std::uint32_t place) const {
    return first + static_cast<std::int32_t>(std::uint64_t{place} * buckets >> 32);
  }
};

/// One step of a binary search, with no branch. It leaves a range of one entry, or none, as it is.
PATHSUM_INLINE void halve(const NgramEntry* entries, WordId word, std::int32_t& first,
                          std::int32_t& count) {
  const std::int32_t half = count >> 1;
  first += half & -static_cast<std::int32_t>(entries[first + half].word <= word);
  count -= half;
}

struct NgramView {
  /// [num_states + 1]: the last only ends the entries.
  const NgramHistory* histories = nullptr;
  const NgramEntry* entries = nullptr;
  const std::int32_t* guides = nullptr;
  /// For each word, the share of all entries that have an earlier word, in units of 2^-32. Buckets
  /// cut by this are about equally full, however the words are numbered.
  const std::uint32_t* places = nullptr;
  NgramState num_states = 0;
  std::int32_t num_entries = 0;
  WordId num_words = 0;

  /// Where a sentence starts.
  NgramState start = kEmptyHistory;
  /// Each is kNoWord if the model lacks it.
  WordId start_word = kNoWord;
  WordId end_word = kNoWord;
  WordId unknown_word = kNoWord;

  /// The bounds of a state's entries.
  PATHSUM_INLINE std::int32_t begin(NgramState state) const { return histories[state].first_entry; }
  PATHSUM_INLINE std::int32_t end(NgramState state) const { return begin(state + 1); }

  /// The guide to a word among many entries of one state.
  PATHSUM_INLINE std::int32_t guide_for(std::int32_t begin, std::int32_t end, WordId word) const {
    return NgramGuides(begin, end).guide_at(places[word]);
  }

  /// The state's own entry for a word, or null.
  PATHSUM_INLINE const NgramEntry* find(NgramState state, WordId word) const {
    if (state == kEmptyHistory) return entries + word;
    std::int32_t first = begin(state);
    std::int32_t count = end(state) - first;
    if (count > NgramGuides::kFewEntries) {
      const std::int32_t guide = guide_for(first, first + count, word);
      first = guides[guide];
      count = guides[guide + 1] - first;
    }
    while (count > 1) halve(entries, word, first, count);
    return count == 1 && entries[first].word == word ? entries + first : nullptr;
  }

  /// ln P(word | state), with exact back-off. `word` must be one of the model's.
  PATHSUM_INLINE NgramStep step(NgramState state, WordId word) const {
    double backed_off = 0;
    while (true) {
      if (const NgramEntry* entry = find(state, word)) {
        return {backed_off + entry->score, entry->next};
      }
      backed_off += histories[state].backoff_score;
      state = histories[state].backoff_state;
    }
  }

  /// What it costs to end the sentence here.
  PATHSUM_INLINE double end_score(NgramState state) const {
    return end_word == kNoWord ? 0 : step(state, end_word).score;
  }
};

}  // namespace pathsum::detail
