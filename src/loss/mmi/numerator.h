// LF-MMI's numerators. Each is built outwards from its target, so nothing of P is visited but the
// states that the target reaches.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "loss/graph/plan.h"
#include "loss/mmi/token_lm.h"

namespace pathsum::detail::mmi {

struct Numerators {
  const Tokens& tokens;
  const TokenLm& lm;
  const std::optional<Lexicon>& lexicon;
  Parameters parameters;

  /// Throws an error that names a token or a word that cannot be in any sentence.
  void check(std::span<const Label> target, std::int64_t utterance, const Call& call) const;

  /// With a lexicon, the plan reads frames. Without one it reads none, and gives just P's score of
  /// the target: the rest is the CTC loss, which has faster kernels.
  graph::Plan plan(std::span<const Label> target, const Task& task) const;

  /// For words: the fewest frames that can spell them, or some number up to `enough` if that does.
  std::int64_t frames_needed(std::span<const Label> words, std::int64_t enough,
                             const Task& task) const;
};

}  // namespace pathsum::detail::mmi
