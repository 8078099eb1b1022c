// The language model of LF-MMI, P, as an automaton over token ids whose scores are parameters.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "loss/graph/network.h"
#include "pathsum/mmi.h"

namespace pathsum::detail::mmi {

using graph::Formulas;
using graph::Network;
using graph::Parameters;
using graph::Term;

struct Step {
  State next;
  Term term;
};

class TokenLm {
 public:
  virtual ~TokenLm() = default;

  std::span<const float> scores() const { return scores_; }
  /// Whether any sentence can hold the token.
  bool has(Label token) const { return has_token_[token]; }

  virtual State start() const = 0;
  /// Appends the ways on from a state by a token that the model has, `kEpsilon` or `kFinal`.
  virtual void step(State state, Label label, Formulas& formulas, Buffer<Step>& steps) const = 0;
  /// The CTC topology composed with the model, finished.
  virtual Network denominator(Parameters parameters, const Task& task) const = 0;
  /// As the user gave it, with one of these for each of `scores()`.
  virtual TokenModel with_scores(std::span<const float> scores, const Task& task) const = 0;

 protected:
  std::vector<float> scores_;
  std::vector<bool> has_token_;
};

std::unique_ptr<TokenLm> token_lm(const NgramLm& lm, const Tokens& tokens, const Task& task);
std::unique_ptr<TokenLm> token_lm(const Fsa& lm, const Tokens& tokens, const Task& task);

/// Each word's token, or a negative number. `<space>` is the separator, and nothing is the blank.
Buffer<Label> match_tokens(std::vector<std::string_view> words, const Tokens& tokens,
                           const Task& task);

}  // namespace pathsum::detail::mmi
