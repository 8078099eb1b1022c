// Scoring whole sentences.
#include <algorithm>

#include "core/parallel.h"
#include "fsa/graph.h"
#include "lang/ngram_model.h"
#include "lang/ngram_sentence.h"

namespace pathsum {
namespace detail {
namespace {

constexpr std::int64_t kWorkPerByte = 6;

/// It keeps its arrays from one sentence to the next.
class Scorer {
 public:
  double score(const NgramModel& model, std::string_view text) {
    const NgramView view = model.view();
    const WordTable table = model.words();
    const std::span<const std::string_view> words = splitter_.words_of(text);
    ids_.resize(words.size());
    for (std::size_t at = 0; at < words.size(); ++at) {
      const WordId id = table.find(words[at]);
      ids_[at] = id == kNoWord ? view.unknown_word : id;
      if (ids_[at] == kNoWord) return kImpossible;
    }
    if (view.end_word != kNoWord) ids_.push_back(view.end_word);

    NgramStep total{0, view.start};
    for (const WordId id : ids_) {
      const NgramStep step = view.step(total.next, id);
      total = {total.score + step.score, step.next};
    }
    return total.score;
  }

 private:
  SentenceSplitter splitter_;
  std::vector<WordId> ids_;
};

}  // namespace
}  // namespace detail

double NgramLm::score(const std::vector<std::string>& words) const {
  std::string text;
  detail::append_words(text, words, {"NgramLm.score"});
  return score_text(text);
}

double NgramLm::score_text(std::string_view text) const {
  // Allocating would be much of a short sentence's cost. A long one's arrays are not kept.
  constexpr std::size_t kShortText = 4096;
  thread_local detail::Scorer kept;
  return text.size() <= kShortText ? kept.score(*model_, text)
                                   : detail::Scorer().score(*model_, text);
}

std::vector<double> NgramLm::score_many(std::span<const std::string_view> texts,
                                        const Context& context) const {
  using namespace detail;
  constexpr std::int64_t kTextsPerTask = 64;
  const Call call("NgramLm.score_many", context);
  const std::int64_t tasks = (std::ssize(texts) + kTextsPerTask - 1) / kTextsPerTask;
  double work = 0;
  for (const std::string_view text : texts) work += static_cast<double>(kWorkPerByte * text.size());

  std::vector<double> scores(texts.size());
  const auto score_some = [&](std::int64_t task, Worker& worker) {
    const std::int64_t end = std::min((task + 1) * kTextsPerTask, std::ssize(texts));
    for (std::int64_t at = task * kTextsPerTask; at < end; ++at) {
      scores[at] = score_text(texts[at]);
      worker.advance(kWorkPerByte * (1 + std::ssize(texts[at])));
    }
  };
  parallel_for(call, useful_workers(call, tasks, work), tasks, work, score_some);
  return scores;
}

}  // namespace pathsum
