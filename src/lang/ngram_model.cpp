#include "lang/ngram_model.h"

#include <algorithm>

namespace pathsum {
namespace detail {

NgramModel::NgramModel(int order, FrozenWords words, Frozen<NgramHistory> histories,
                       Frozen<NgramEntry> entries, const Task& task)
    : order_(order),
      words_(std::move(words)),
      histories_(std::move(histories)),
      entries_(std::move(entries)),
      word_table_(words_.table()),
      view_{.histories = histories_.items.data(),
            .entries = entries_.items.data(),
            .num_states = static_cast<NgramState>(histories_.items.size() - 1),
            .num_entries = static_cast<std::int32_t>(entries_.items.size()),
            .num_words = word_table_.size(),
            .start_word = word_table_.find(kSentenceStart),
            .end_word = word_table_.find(kSentenceEnd),
            .unknown_word = word_table_.find(kUnknownWord)} {
  // A model that is still being built may lack the 1-gram.
  if (view_.start_word != kNoWord && view_.start_word < view_.end(kEmptyHistory)) {
    view_.start = view_.entries[view_.start_word].next;
  }
  add_guides(task);
  count_ngrams();
}

NgramModel NgramModel::with_scores(std::span<const float> scores, std::span<const float> backoffs,
                                   const Task& task) const {
  auto entries = task.buffer<NgramEntry>(kNgrams);
  entries.append(entries_.items);
  for (std::int64_t at = 0; at < entries.size(); ++at) entries[at].score = scores[at];
  auto histories = task.buffer<NgramHistory>(kNgrams);
  histories.append(histories_.items);
  for (NgramState state = 1; state < view_.num_states; ++state) {
    histories[state].backoff_score = backoffs[state - 1];
  }
  return {order_, words_, std::move(histories).freeze(), std::move(entries).freeze(), task};
}

void NgramModel::add_guides(const Task& task) {
  auto places = task.buffer<std::uint32_t>(kNgrams, view_.num_words);
  for (const NgramEntry& entry : entries_.items) ++places[entry.word];
  std::uint64_t earlier = 0;
  for (std::uint32_t& place : places) {
    earlier +=
        std::exchange(place, static_cast<std::uint32_t>((earlier << 32) / view_.num_entries));
  }

  auto guides =
      task.buffer<std::int32_t>(kNgrams, view_.num_entries / NgramGuides::kEntriesPerGuide);
  for (NgramState state = 1; state < view_.num_states; ++state) {
    const std::int32_t begin = view_.begin(state);
    const std::int32_t end = view_.end(state);
    task.advance(2 + 4 * std::int64_t{end - begin});
    if (end - begin <= NgramGuides::kFewEntries) continue;
    const NgramGuides own(begin, end);
    for (std::int32_t entry = begin; entry < end; ++entry) {
      ++guides[own.guide_at(places[view_.entries[entry].word]) + 1];
    }
    guides[own.first] = begin;
    for (std::int32_t guide = own.first; guide < own.first + own.buckets; ++guide) {
      guides[guide + 1] += guides[guide];
    }
  }
  places_ = std::move(places).freeze();
  guides_ = std::move(guides).freeze();
  view_.places = places_.items.data();
  view_.guides = guides_.items.data();
}

void NgramModel::count_ngrams() {
  // The n-grams of one length make the states whose entries are those of the next.
  std::int32_t begin = 0;
  for (NgramState last = kEmptyHistory; begin < view_.num_entries;) {
    const std::int32_t end = view_.end(last);
    counts_.push_back(end - begin);
    for (; begin < end; ++begin) last = std::max(last, view_.entries[begin].next);
    last_states_.push_back(last);
  }
}

std::vector<std::string_view> NgramModel::word_list() const {
  std::vector<std::string_view> list(view_.num_words);
  for (WordId word = 0; word < view_.num_words; ++word) list[word] = word_table_[word];
  return list;
}

void NgramModel::for_each_ngram(const Task& task, const NgramAction& action) const {
  struct Origin {
    NgramState state;
    WordId word;
  };
  auto origins = task.buffer<Origin>("the model's histories", 1);
  std::vector<WordId> ngram;
  for (NgramState state = 0; state < view_.num_states; ++state) {
    ngram.assign(1, kNoWord);
    for (NgramState at = state; at != kEmptyHistory; at = origins[at].state) {
      ngram.push_back(origins[at].word);
    }
    std::ranges::reverse(ngram);
    for (std::int32_t at = view_.begin(state); at < view_.end(state); ++at) {
      const NgramEntry& entry = view_.entries[at];
      const bool is_state = entry.next == origins.size();
      if (is_state) origins.push_back({state, entry.word});
      ngram.back() = entry.word;
      action(ngram, entry.score, is_state ? view_.histories[entry.next].backoff_score : 0);
      task.advance(50 * std::ssize(ngram));
    }
  }
}

}  // namespace detail

int NgramLm::order() const { return model_->order(); }

std::vector<std::int64_t> NgramLm::counts() const {
  std::vector<std::int64_t> counts(order());
  std::ranges::copy(model_->counts(), counts.begin());
  return counts;
}

std::vector<std::string_view> NgramLm::words() const { return model_->word_list(); }

bool NgramLm::contains(std::string_view word) const {
  return !word.empty() && model_->words().find(word) != detail::kNoWord;
}

}  // namespace pathsum
