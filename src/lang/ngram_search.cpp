#include "lang/ngram_search.h"

#include <algorithm>

#include "core/prefetch.h"

namespace pathsum::detail {
namespace {

void find_few(const NgramView& view, std::span<NgramSearch> searches) {
  for (NgramSearch& search : searches) {
    const bool is_direct = search.state == kEmptyHistory;
    search.first = is_direct ? search.word : view.begin(search.state);
    search.count = is_direct ? 1 : view.end(search.state) - search.first;
    prefetch(view.places + search.word);
  }
  constexpr std::int32_t kAtGuide = -1;
  for (NgramSearch& search : searches) {
    if (search.count <= NgramGuides::kFewEntries) continue;
    search.first = view.guide_for(search.first, search.first + search.count, search.word);
    search.count = kAtGuide;
    prefetch(view.guides + search.first);
  }
  for (NgramSearch& search : searches) {
    if (search.count == kAtGuide) {
      search.count = view.guides[search.first + 1] - view.guides[search.first];
      search.first = view.guides[search.first];
    }
    prefetch(view.entries + search.first);
    prefetch(view.entries + search.first + search.count);
  }
  narrow_all(view.entries, searches);
}

}  // namespace

void narrow_all(const NgramEntry* entries, std::span<NgramSearch> searches) {
  std::int32_t widest = 0;
  for (NgramSearch& search : searches) {
    if (search.count == 0) search.first = 0;  // it may lie past the last entry
    widest = std::max(widest, search.count);
  }
  for (; widest > 1; widest -= widest / 2) {
    for (NgramSearch& search : searches) halve(entries, search.word, search.first, search.count);
  }
  for (NgramSearch& search : searches) {
    search.count &= static_cast<std::int32_t>(entries[search.first].word == search.word);
  }
}

void find_all(const NgramView& view, std::span<NgramSearch> searches) {
  for (std::size_t at = 0; at < searches.size(); at += kSearchesInStep) {
    find_few(view, searches.subspan(at, std::min(kSearchesInStep, searches.size() - at)));
  }
}

}  // namespace pathsum::detail
