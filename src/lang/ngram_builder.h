// Making a model from its n-grams: the shortest first, but otherwise in any order.
//
// The n-grams go straight into the model's own array and are sorted there, so building takes about
// 8 bytes an n-gram more than the result. The time is linear, but for binary searches and for
// sorting the words of each history that come out of order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lang/ngram_model.h"
#include "lang/ngram_search.h"

namespace pathsum::detail {

/// Far above any use. It keeps a mistaken order from making a header of gigabytes.
inline constexpr int kHighestOrder = 1'000'000;

class NgramBuilder {
 public:
  /// N-grams are numbered from 0, by length and then by word ids, once the longer ones begin.
  using Index = std::int32_t;
  static constexpr Index kNoContext = -1;

  /// Of n-grams that came more than once. The most probable of each is kept.
  struct Repeats {
    std::int64_t count = 0;
    std::vector<WordId> example = {};
  };

  NgramBuilder(int order, const Task& task);

  /// Ends the n-grams of the present length, which starts at 1.
  void end_length();

  /// An n-gram of the present length. Its context may be missing: it then gets the score that
  /// back-off gives it. The 1-grams must bring in the word ids in order, from 0.
  void add(std::span<const WordId> ngram, float score, float backoff);
  /// The same, where the context is known.
  void add_after(Index context, WordId word, float score, float backoff);
  /// A 1-gram for the next word id, after the others have ended.
  void add_late_word(WordId word, float score);
  void set_backoff(Index ngram, float backoff) { backoffs_[ngram] = backoff; }

  /// After the last `end_length`. Only `repeats` may follow.
  NgramModel finish(const FrozenWords& words);
  const Repeats& repeats() const { return repeats_; }

 private:
  /// An n-gram that could not be placed. Its words are in `stray_words_`.
  struct Stray {
    std::int64_t first_word;
    std::int32_t length;
    float score;
    float backoff;
  };
  struct Sibling {
    WordId word;
    float score;
    float backoff;
  };

  bool keeps_backoffs() const { return length_ < order_; }
  Index children_end(Index ngram) const;
  void place_waiting();
  void add_stray(std::span<const WordId> ngram, float score, float backoff);
  void group_by_context();
  Index sort_siblings(Index context, Index begin, Index end, Index to, Buffer<Sibling>& siblings);
  std::vector<WordId> words_of(Index context, WordId word) const;
  Buffer<NgramHistory> make_states();
  NgramModel link(FrozenWords words);
  NgramModel with_strays(const NgramModel& placed, FrozenWords words);

  const Task& task_;
  int order_;
  int length_ = 1;
  /// Until the end, `next` is the context of an n-gram of the present length, and the first child
  /// of a shorter one.
  Buffer<NgramEntry> entries_;
  Buffer<float> backoffs_;  ///< the highest order has none
  Index unigrams_ = 0;
  Index contexts_begin_ = 0;  ///< of the last length to have ended
  Index begin_ = 0;           ///< of the present length
  bool is_sorted_ = true;
  /// N-grams wait, so that their contexts can be sought together.
  std::vector<Sibling> waiting_;
  std::vector<WordId> waiting_words_;
  std::vector<NgramSearch> searches_;
  Buffer<Stray> strays_;
  Buffer<WordId> stray_words_;
  Repeats repeats_;
};

}  // namespace pathsum::detail
