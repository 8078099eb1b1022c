// What a search walks: states, and the moves between them.
//
// A `Walker` says what a vocabulary, a graph or a lattice means, for any search. It has
//
//   start()                       the first key
//   emit(key, frame, visit)       each move that reads the frame
//   follow_epsilons(key, visit)   each that reads nothing, if `may_have_epsilons(key)`
//   finish(key, visit)            each that ends the utterance
//   last_label(key)               the column that was read last, where that matters
//   prefetch(later, sooner)       fetches what `emit` will read for two keys
//
// A GPU shares one state's moves between threads, so there a walker also has
//
//   count_parts(key, frame), emit_part(key, frame, part, visit)          `emit`, a part at a time
//   count_epsilon_parts(key), follow_epsilon_part(key, part, visit)      if it has any epsilons
//
// `visit.wants(score)` says whether a move whose frame score is that could survive, and
// `visit(move)` takes one. A visitor may also have `could_keep(move)`, for one that is half made.
#pragma once

#include <cstdint>
#include <span>

#include "core/hash_index.h"
#include "pathsum/symbols.h"

// For what a kernel calls too, where the host's compiler should choose whether to inline it.
#ifdef __CUDACC__
#define PATHSUM_ANYWHERE PATHSUM_INLINE
#else
#define PATHSUM_ANYWHERE inline
#endif

namespace pathsum::detail::decode {

/// A character, or with a lexicon a token. See alphabet.h.
using Symbol = std::int32_t;

/// A lexicon's or a graph's word id, or one of these two.
using Word = std::int32_t;
inline constexpr Word kNoEvent = -1;
/// The word that the tokens since the last one spell.
inline constexpr Word kSpelled = -2;

/// Paths with one key have the same future, so only the best of them need go on.
struct Key {
  std::int32_t state = 0;
  std::int32_t history = 0;
  std::int32_t hot = 0;
  Label last = 0;

  constexpr bool operator==(const Key&) const = default;

  PATHSUM_INLINE std::uint64_t hash() const {
    // A member at a time: reading two at once would wait for both of their stores.
    const auto part = [](std::uint32_t value, std::uint64_t factor) { return value * factor; };
    return part(state, 0x9e3779b97f4a7c15U) + part(history, 0xd6e8feb86659fd93U) +
           part(hot, 0xc2b2ae3d27d4eb4fU) + part(last, 0x632be59bd9b4e019U);
  }
};

/// What a move reads, says and scores.
struct Transition {
  Label label = kEpsilon;  ///< a column, `kEpsilon` or `kFinal`
  /// A vocabulary says a word once it has ended, before this move's token. A graph says it
  /// anywhere.
  Word word = kNoEvent;
  float acoustic = 0;
  float lm = 0;  ///< before its weight
  float extra = 0;

  /// Written out once, so that the same move always gives the same bits.
  PATHSUM_INLINE double score(double lm_weight) const {
    return static_cast<double>(acoustic) + extra + lm_weight * lm;
  }
};

struct Move : Transition {
  Key next;
  /// A guess at what `next` has yet to pay or earn, for pruning only.
  float ahead = 0;
};

struct LiveLabel {
  float score;
  Label label;
};

struct Frame {
  const float* scores = nullptr;
  /// The labels worth trying, best first, without the blank. Only if the walker has `kUsesLive`.
  std::span<const LiveLabel> live = {};
};

/// For a frame that no path can read: a blank that costs nothing.
PATHSUM_INLINE Move passing_move(const Key& key, Label blank, float ahead) {
  return {{blank}, {key.state, key.history, key.hot, blank}, ahead};
}

/// CTC's two moves that start no token: a blank, and the last token again.
template <class Visit>
PATHSUM_INLINE void emit_blank_and_repeat(const Key& key, Label blank, const Frame& frame,
                                          float ahead, Visit& visit) {
  const auto stay = [&](Label label) __attribute__((always_inline)) {
    if (!visit.wants(frame.scores[label])) return;
    visit(Move{
        {label, kNoEvent, frame.scores[label]}, {key.state, key.history, key.hot, label}, ahead});
  };
  stay(blank);
  if (key.last != blank) stay(key.last);
}

}  // namespace pathsum::detail::decode
