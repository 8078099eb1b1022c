// One path through an utterance, and the hypothesis that it stands for.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "decode/model.h"
#include "decode/moves.h"

namespace pathsum::detail::decode {

struct Totals {
  double score = 0;
  double acoustic = 0;
  double lm = 0;

  PATHSUM_INLINE Totals after(const Transition& move, double lm_weight) const {
    return {score + move.score(lm_weight), acoustic + move.acoustic, lm + move.lm};
  }
};

/// It grows with the tokens and the words, not with the frames.
struct Path {
  /// The frames of one token.
  struct Run {
    Label token;
    std::int32_t start;
    std::int32_t end;
    double acoustic;
  };
  struct Event {
    Word word;
    std::int32_t runs_before;
  };

  std::vector<Run> runs;
  std::vector<Event> events;
  Totals totals;
  std::int32_t frames = 0;
  /// Whether it ends where a sentence can.
  bool is_complete = true;

  /// `label` is negative if the step reads no token.
  void add(std::int32_t frame, Label label, double acoustic, Word word, std::int32_t length = 1) {
    if (word != kNoEvent) events.push_back({word, static_cast<std::int32_t>(runs.size())});
    if (label < 0) return;
    if (runs.empty() || runs.back().token != label || runs.back().end != frame) {
      runs.push_back({label, frame, frame, 0});
    }
    runs.back().end += length;
    runs.back().acoustic += acoustic;
  }
};

struct WordRuns {
  Word word;
  std::span<const Path::Run> runs;  ///< without separators or silent tokens at its ends
};

std::vector<WordRuns> words_of(const Path& path, const Model& model);
Hypothesis hypothesis_of(const Path& path, const Setup& setup);

/// Best first. Those that tie keep their order.
void sort_by_score(std::vector<Hypothesis>& hypotheses);

}  // namespace pathsum::detail::decode
