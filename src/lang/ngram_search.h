// Finding many n-grams at once, on the host.
//
// A model is far larger than the cache, and one search is a chain of several misses. Searches that
// go in step wait for theirs together.
#pragma once

#include <cstdint>
#include <span>

#include "lang/ngram_view.h"

namespace pathsum::detail {

/// About as many searches as it pays to run together.
inline constexpr std::size_t kSearchesInStep = 128;

struct NgramSearch {
  NgramState state;
  WordId word;
  /// The entries that may have the word. In the end, the one that does, or none.
  std::int32_t first = 0;
  std::int32_t count = 0;
};

/// Narrows ranges of entries that are sorted by word. It ignores the states.
void narrow_all(const NgramEntry* entries, std::span<NgramSearch> searches);

/// As `view.find` for each.
void find_all(const NgramView& view, std::span<NgramSearch> searches);

}  // namespace pathsum::detail
