// Rescoring n-best lists, with an n-gram model or the caller's function.
#include <algorithm>
#include <unordered_map>

#include "core/text.h"
#include "decode/access.h"

namespace pathsum {
namespace detail::decode {
namespace {

constexpr const char* kOperation = "Decoder.rescore";

/// Checks its options before any scoring is paid for.
class Rescorer {
 public:
  Rescorer(const Call& call, const Settings& settings, const RescoreOptions& options)
      : weight_(settings.with({.lm_weight = options.lm_weight}, call).lm_weight),
        keep_(options.keep) {
    if (!(keep_ >= 0 && keep_ <= 1)) call.fail("keep is ", keep_, ", but must be from 0 to 1");
    check_nbest(call, "batch_size", options.batch_size);
  }

  template <class ScoreOf>
  void apply(Decoder::Results& results, ScoreOf score_of) const {
    // Without 0 * -inf.
    const auto times = [](double weight, double score) { return weight == 0 ? 0 : weight * score; };
    for (std::vector<Hypothesis>& list : results) {
      for (Hypothesis& hypothesis : list) {
        const double old = hypothesis.lm_score;
        hypothesis.lm_score = times(keep_, old) + times(1 - keep_, score_of(hypothesis));
        const double old_weight = std::exchange(hypothesis.lm_weight, weight_);
        if (is_finite(hypothesis.score) && is_finite(old)) {
          hypothesis.score += times(weight_, hypothesis.lm_score) - old_weight * old;
        }
      }
      sort_by_score(list);
    }
  }

 private:
  double weight_;
  double keep_;
};

/// As `NgramLm::score`, but a word is found whatever its case and marks, as in a search.
double score_by(const Model& model, const Hypothesis& hypothesis, const Task& task) {
  double score = 0;
  NgramState history = model.lm.start;
  const auto add = [&](WordId word) {
    const NgramStep step = word == kNoWord ? NgramStep{model.unknown_guess, kEmptyHistory}
                                           : model.lm.step(history, word);
    score += step.score;
    history = step.next;
    task.advance(300);
  };
  if (model.has_token_lm) {
    for (const TokenSpan& span : hypothesis.tokens) {
      if (span.token < 0 || span.token >= std::ssize(model.lm_words)) {
        task.fail("a hypothesis holds token ", span.token, ", so it is not this decoder's");
      }
      add(model.lm_words[span.token]);
    }
  } else {
    for (const WordSpan& span : hypothesis.words) {
      const std::optional<WordId> word =
          model.lm_word_finder().find(span.word, model.spelling.keeps_case());
      if (word || !bare_word(span.word).empty()) add(word.value_or(model.unknown_word));
    }
  }
  return score + model.lm.end_score(history);
}

}  // namespace
}  // namespace detail::decode

using namespace detail;
using namespace detail::decode;

Decoder::Results Decoder::rescore(Results results, const NgramLm& lm, const RescoreOptions& options,
                                  const Context& context) const {
  const Call call(kOperation, context);
  const Rescorer rescorer(call, setup_->settings, options);
  run_task(call, 0, [&](const Task& task) {
    const std::shared_ptr<const Model> model = setup_->model->with_lm(lm, task);
    rescorer.apply(
        results, [&](const Hypothesis& hypothesis) { return score_by(*model, hypothesis, task); });
  });
  return results;
}

Decoder::Results Decoder::rescore(Results results, const TextScorer& scorer,
                                  const RescoreOptions& options, const Context& context) const {
  const Call call(kOperation, context);
  const Rescorer rescorer(call, setup_->settings, options);
  std::unordered_map<std::string, double> scores;
  std::vector<std::string> texts;
  for (const std::vector<Hypothesis>& list : results) {
    for (const Hypothesis& hypothesis : list) {
      if (scores.emplace(hypothesis.text, 0).second) texts.push_back(hypothesis.text);
    }
  }
  // Texts of one length need the least padding in a neural model's batch.
  std::ranges::sort(texts, {}, [](const std::string& text) {
    return std::pair(text.size(), std::string_view(text));
  });
  for (std::span<const std::string> left = texts; !left.empty();) {
    if (context.stop.stop_requested()) throw Cancelled();
    const auto batch = left.first(std::min(std::ssize(left), options.batch_size));
    left = left.subspan(batch.size());
    const std::vector<double> given = scorer(batch);
    if (given.size() != batch.size())
      call.fail("the function gave ", given.size(), " scores for ", batch.size(), " texts");
    for (std::size_t at = 0; at < batch.size(); ++at) {
      if (!(given[at] < kInfinity<double>))
        call.fail("the function gave ", given[at], " for ", in_quotes(batch[at]));
      scores[batch[at]] = given[at];
    }
  }
  rescorer.apply(results, [&](const Hypothesis& hypothesis) { return scores[hypothesis.text]; });
  return results;
}

}  // namespace pathsum
