// P as an n-gram model.
#include "lang/ngram_model.h"

#include <algorithm>

#include "lang/word_match.h"
#include "loss/mmi/ngram_terms.h"

namespace pathsum::detail::mmi {
namespace {

class NgramTokenLm final : public TokenLm {
 public:
  NgramTokenLm(const NgramLm& lm, const Tokens& tokens, const Task& task)
      : lm_(lm),
        view_(NgramAccess::model_of(lm).view()),
        blank_(tokens.blank()),
        words_(tokens.size(), kNoWord) {
    const Buffer<Label> matched = match_tokens(lm.words(), tokens, task);
    tokens_.assign(matched.begin(), matched.end());
    for (const WordId marker : {view_.start_word, view_.end_word}) {
      if (marker != kNoWord) tokens_[marker] = kUnmatched;
    }
    has_token_.resize(tokens.size());
    for (const NgramEntry& entry : std::span(view_.entries, view_.num_entries)) {
      scores_.push_back(entry.score);
      const Label token = tokens_[entry.word];
      if (token < 0 || entry.score == kImpossible) continue;
      words_[token] = entry.word;
      has_token_[token] = true;
    }
    for (NgramState history = 1; history < view_.num_states; ++history) {
      scores_.push_back(view_.histories[history].backoff_score);
    }
  }

  State start() const override { return view_.start; }

  void step(State state, Label label, Formulas& formulas, Buffer<Step>& steps) const override {
    if (label == kEpsilon) return;
    const WordId word = label == kFinal ? view_.end_word : words_[label];
    const auto term_of = [&](std::int64_t at) { return formulas.parameter(at, scores_[at]); };
    steps.push_back(word == kNoWord
                        ? Step{state, graph::kFree}
                        : exact_step(view_, state, word, graph::kFree, formulas, term_of));
  }

  Network denominator(Parameters parameters, const Task& task) const override {
    return ngram_denominator(view_, scores_, tokens_, blank_, parameters, task);
  }

  TokenModel with_scores(std::span<const float> scores, const Task& task) const override {
    return NgramAccess::lm_of(NgramAccess::model_of(lm_).with_scores(
        scores.first(view_.num_entries), scores.subspan(view_.num_entries), task));
  }

 private:
  NgramLm lm_;
  NgramView view_;
  Label blank_;
  std::vector<Label> tokens_;  ///< for each word
  std::vector<WordId> words_;  ///< for each token
};

}  // namespace

Buffer<Label> match_tokens(std::vector<std::string_view> words, const Tokens& tokens,
                           const Task& task) {
  const Symbols& symbols = tokens.symbols();
  if (tokens.separator()) name_space(words, symbols, symbols.symbol(*tokens.separator()).value());
  Buffer<Label> ids = match_words(words, symbols, "the tokens", task);
  std::ranges::replace(ids, tokens.blank(), kUnmatched);
  return ids;
}

std::unique_ptr<TokenLm> token_lm(const NgramLm& lm, const Tokens& tokens, const Task& task) {
  return std::make_unique<NgramTokenLm>(lm, tokens, task);
}

}  // namespace pathsum::detail::mmi
