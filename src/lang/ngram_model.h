// What an `NgramLm` holds: its words, and the arrays that an `NgramView` reads.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "lang/ngram_view.h"
#include "lang/ngram_words.h"
#include "pathsum/ngram.h"

namespace pathsum::detail {

inline constexpr std::int64_t kMostNgrams = std::numeric_limits<std::int32_t>::max() - 15;
inline constexpr const char* kNgrams = "the model's n-grams";

class NgramModel {
 public:
  /// Adds the guides, which depend only on the entries' words and the histories' first entries.
  /// The builder fills in the rest through `view()` before anyone else sees it.
  NgramModel(int order, FrozenWords words, Frozen<NgramHistory> histories,
             Frozen<NgramEntry> entries, const Task& task);

  int order() const { return order_; }
  const NgramView& view() const { return view_; }
  const WordTable& words() const { return word_table_; }
  std::vector<std::string_view> word_list() const;

  /// For each length from 1, up to the longest n-gram's.
  std::span<const std::int64_t> counts() const { return counts_; }
  /// The highest state of at most so many words, for a length that `counts` has.
  NgramState last_state(std::size_t length) const { return last_states_[length - 1]; }

  /// With a score for each entry, and a back-off for each history but the empty one.
  NgramModel with_scores(std::span<const float> scores, std::span<const float> backoffs,
                         const Task& task) const;

  /// Shortest first, and sorted by word ids. `backoff` is 0 where there is none.
  using NgramAction = std::function<void(std::span<const WordId>, float score, float backoff)>;
  void for_each_ngram(const Task& task, const NgramAction& action) const;

 private:
  void add_guides(const Task& task);
  void count_ngrams();

  int order_;
  FrozenWords words_;
  Frozen<NgramHistory> histories_;
  Frozen<NgramEntry> entries_;
  Frozen<std::int32_t> guides_;
  Frozen<std::uint32_t> places_;
  std::vector<std::int64_t> counts_;
  std::vector<NgramState> last_states_;
  WordTable word_table_;
  NgramView view_;
};

struct NgramAccess {
  static const NgramModel& model_of(const NgramLm& lm) { return *lm.model_; }
  static NgramLm lm_of(NgramModel&& model) {
    return NgramLm(std::make_shared<const NgramModel>(std::move(model)));
  }
};

}  // namespace pathsum::detail
