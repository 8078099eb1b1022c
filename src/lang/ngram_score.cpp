// Scoring whole sentences.
//
// Stepping from word to word would wait for memory at each. Here every word first gets its 1-gram's
// score, and then each longer history, for all words at once, either replaces that or adds its
// back-off.
#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.h"
#include "fsa/graph.h"
#include "lang/ngram_model.h"
#include "lang/ngram_search.h"
#include "lang/ngram_sentence.h"

namespace pathsum {
namespace detail {
namespace {

constexpr std::int64_t kWorkPerByte = 6;

/// It keeps its arrays from one call to the next.
class Scorer {
 public:
  void score(const NgramModel& model, std::span<const std::string_view> texts,
             std::span<double> totals) {
    const NgramView view = model.view();
    ids_.clear();
    ends_.clear();
    for (const std::string_view text : texts) add_sentence(view, model.words(), text);
    score_unigrams(view);
    for (std::size_t length = 2; !searches_.empty(); ++length) {
      score_longer(view, model.last_state(length - 1));
    }
    for (std::size_t sentence = 0; sentence < totals.size(); ++sentence) {
      const double* first = scores_.data() + (sentence == 0 ? 0 : ends_[sentence - 1] + 1);
      totals[sentence] = std::accumulate(first, &std::as_const(scores_)[ends_[sentence]], 0.0);
    }
  }

 private:
  void add_sentence(const NgramView& view, const WordTable table, std::string_view text) {
    const std::span<const std::string_view> words = splitter_.words_of(text);
    for (const std::string_view word : words) table.prefetch(word);
    for (const std::string_view word : words) {
      const WordId id = table.find(word);
      ids_.push_back(id == kNoWord ? view.unknown_word : id);
    }
    if (view.end_word != kNoWord) ids_.push_back(view.end_word);
    ends_.push_back(ids_.size());
    ids_.push_back(kNoWord);
  }

  /// Files a search for the word at `position` after a history, if `is_wanted`, without a branch.
  void add_search(std::size_t& count, bool is_wanted, NgramState state, std::size_t position) {
    searches_[count] = {state, ids_[position]};
    positions_[count] = position;
    count +=
        static_cast<std::size_t>(is_wanted) & static_cast<std::size_t>(ids_[position] != kNoWord);
  }

  void score_unigrams(const NgramView& view) {
    scores_.resize(ids_.size());
    searches_.resize(ids_.size());
    positions_.resize(ids_.size());
    std::size_t count = 0;
    NgramState state = view.start;
    for (std::size_t at = 0; at < ids_.size(); ++at) {
      add_search(count, state != kEmptyHistory, state, at);
      // The kNoWord after a sentence restarts the next, and its score is not counted.
      const NgramEntry entry = ids_[at] == kNoWord ? NgramEntry{kNoWord, kImpossible, view.start}
                                                   : view.entries[ids_[at]];
      scores_[at] = entry.score;
      state = entry.next;
    }
    searches_.resize(count);
  }

  /// States above `last_shorter` are as long as the n-grams now sought.
  void score_longer(const NgramView& view, NgramState last_shorter) {
    find_all(view, searches_);
    std::size_t count = 0;
    for (std::size_t at = 0; at < searches_.size(); ++at) {
      const NgramSearch search = searches_[at];
      const std::size_t position = positions_[at];
      const NgramEntry& entry = view.entries[search.first];
      const double outcomes[2] = {scores_[position] + view.histories[search.state].backoff_score,
                                  entry.score};
      scores_[position] = outcomes[search.count];
      add_search(count, entry.next * search.count > last_shorter, entry.next, position + 1);
    }
    searches_.resize(count);
  }

  SentenceSplitter splitter_;
  std::vector<WordId> ids_;  ///< kNoWord follows each sentence, and stands for an impossible word
  std::vector<std::size_t> ends_;
  std::vector<double> scores_;
  std::vector<NgramSearch> searches_;
  std::vector<std::size_t> positions_;  ///< of each search's word
};

void score_texts(const NgramModel& model, std::span<const std::string_view> texts,
                 std::span<double> totals) {
  // Allocating would be much of a short sentence's cost. Long ones' arrays are not kept.
  constexpr std::size_t kShortTexts = 16 << 10;
  thread_local Scorer kept;
  std::size_t bytes = 0;
  for (const std::string_view text : texts) bytes += text.size();
  if (bytes <= kShortTexts) {
    kept.score(model, texts, totals);
  } else {
    Scorer().score(model, texts, totals);
  }
}

}  // namespace
}  // namespace detail

double NgramLm::score(const std::vector<std::string>& words) const {
  std::string text;
  detail::append_words(text, words, {"NgramLm.score"});
  return score_text(text);
}

double NgramLm::score_text(std::string_view text) const {
  double total = 0;
  detail::score_texts(*model_, {&text, 1}, {&total, 1});
  return total;
}

std::vector<double> NgramLm::score_many(std::span<const std::string_view> texts,
                                        const Context& context) const {
  using namespace detail;
  constexpr std::int64_t kTextsPerTask = 16;
  const Call call("NgramLm.score_many", context);
  const std::int64_t tasks = (std::ssize(texts) + kTextsPerTask - 1) / kTextsPerTask;
  const auto work_for = [](std::span<const std::string_view> some) {
    std::int64_t bytes = 0;
    for (const std::string_view text : some) bytes += 1 + std::ssize(text);
    return kWorkPerByte * bytes;
  };
  std::vector<double> scores(texts.size());
  const auto score_some = [&](std::int64_t task, Worker& worker) {
    const std::int64_t first = task * kTextsPerTask;
    const auto some = texts.subspan(first, std::min(kTextsPerTask, std::ssize(texts) - first));
    score_texts(*model_, some, std::span(scores).subspan(first, some.size()));
    worker.advance(work_for(some));
  };
  const auto work = static_cast<double>(work_for(texts));
  parallel_for(call, useful_workers(call, tasks, work), tasks, work, score_some);
  return scores;
}

}  // namespace pathsum
