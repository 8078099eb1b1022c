// Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998), with the conventions of
// KenLM's lmplz: one `<s>` before each sentence, and 1-grams interpolated with the uniform
// distribution over every word but `<s>`, which is all the mass that an unseen `<unk>` gets.
//
// Counting neither hashes nor compares. Given the places of the k-grams in sorted order, a stable
// counting sort by the word before each sorts the (k+1)-grams. So each order takes linear time, and
// comes out in the order that the model keeps.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/prefetch.h"
#include "core/text.h"
#include "lang/ngram_builder.h"
#include "lang/ngram_sentence.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kText = "the text";
constexpr const char* kCounts = "the counts of n-grams";
constexpr WordId kStart = 1;
constexpr WordId kEnd = 2;
/// How many places ahead a loop asks for what it will read at random.
constexpr std::int32_t kLookAhead = 16;
/// ARPA's way to say that `<s>` is never predicted.
constexpr auto kStartScore = static_cast<float>(-99 * std::numbers::ln10);

/// The word ids of all sentences, each between its markers.
Buffer<WordId> read_text(const NgramLm::TextSource& next_text, GrowingWords& words,
                         const Task& task) {
  for (const std::string_view marker : {kUnknownWord, kSentenceStart, kSentenceEnd}) {
    words.add(marker);
  }
  auto ids = task.buffer<WordId>(kText);
  SentenceSplitter splitter;
  for (std::int64_t sentence = 0; const auto text = next_text(); ++sentence) {
    ids.push_back(kStart);
    const std::span<const std::string_view> spelled = splitter.words_of(*text);
    for (const std::string_view word : spelled) words.table().prefetch(word);
    for (const std::string_view word : spelled) {
      WordId id = words.table().find(word);
      if (id == kStart || id == kEnd) {
        task.fail("sentence ", sentence, " has ", word, " inside it, but that marks a sentence's ",
                  id == kStart ? "start" : "end", "; give each sentence on its own");
      }
      if (id == kNoWord && (!is_utf8(word) || word.find('\0') != std::string_view::npos)) {
        task.fail("sentence ", sentence, " has the word ", in_quotes(word),
                  ", but words must be UTF-8 with no NUL; check the text's encoding");
      }
      if (id == kNoWord) id = words.add(word);
      ids.push_back(id);
    }
    ids.push_back(kEnd);
    if (ids.size() > kMostNgrams) {
      task.fail<LimitError>("the text can have at most ", kMostNgrams, " words");
    }
    task.advance(20 + 4 * std::ssize(*text));
  }
  if (ids.empty()) {
    task.fail("there are no sentences; if they come from an iterator, it may be used up");
  }
  return ids;
}

/// The distinct n-grams of one length, sorted.
struct Level {
  struct Ngram {
    WordId word;           ///< its last
    std::int32_t context;  ///< itself without the last word, in the level before
    std::int32_t suffix;   ///< itself without the first
    std::int32_t count;
  };

  Buffer<Ngram> ngrams;
  Buffer<std::int32_t> starts;  ///< [words + 1]: of the n-grams that begin with each word
};

class Counter {
 public:
  Counter(Buffer<WordId> text, WordId words, const Task& task)
      : task_(task),
        text_(std::move(text)),
        words_(words),
        starts_(task.budget(), kCounts, words + 1, 0),
        ends_(task.budget(), kCounts, words, 0),
        places_(task.budget(), kCounts, text_.size(), {}) {}

  /// Their context and suffix are 0, the empty n-gram.
  Level unigrams() {
    for (const WordId word : text_) ++starts_[word + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::copy_n(starts_.begin(), words_, ends_.begin());
    for (std::int32_t at = 0; at < text_.size(); ++at)
      places_[ends_[text_[at]]++] = {at, text_[at]};
    task_.advance(6 * text_.size());

    Level level = empty_level();
    std::iota(level.starts.begin(), level.starts.end(), 0);
    for (WordId word = 0; word < words_; ++word) {
      level.ngrams.push_back({word, 0, 0, word == kStart ? 0 : ends_[word] - starts_[word]});
    }
    return level;
  }

  /// The next length after `shorter`, which must be the last level given.
  Level extend(const Level& shorter) {
    step_back();
    Level level = empty_level();
    for (WordId first = 0; first < words_; ++first) {
      // Suffixes rise, and so do the contexts' suffixes, which are their contexts.
      std::int32_t context = shorter.starts[first];
      std::int32_t last_suffix = -1;
      for (std::int32_t at = starts_[first]; at < ends_[first]; ++at) {
        prefetch(&shorter.ngrams[ahead_of(at, first).ngram]);
        const std::int32_t suffix = places_[at].ngram;
        if (std::exchange(last_suffix, suffix) != suffix) {
          while (shorter.ngrams[context].suffix != shorter.ngrams[suffix].context) ++context;
          level.ngrams.push_back({shorter.ngrams[suffix].word, context, suffix, 0});
        }
        ++level.ngrams.back().count;
        places_[at].ngram = static_cast<std::int32_t>(level.ngrams.size() - 1);
        task_.advance(10);
      }
      level.starts[first + 1] = static_cast<std::int32_t>(level.ngrams.size());
    }
    return level;
  }

 private:
  struct Place {
    std::int32_t position;
    std::int32_t ngram;
  };

  const Place& ahead_of(std::int32_t at, WordId first) const {
    return places_[at + std::min(kLookAhead, ends_[first] - 1 - at)];
  }

  Level empty_level() const {
    return {task_.buffer<Level::Ngram>(kCounts), task_.buffer<std::int32_t>(kCounts, words_ + 1)};
  }

  /// Moves each place a word back, unless it starts a sentence, and files it under that word.
  void step_back() {
    auto moved = task_.buffer<Place>(kCounts);
    moved.resize_uninitialised(places_.size());
    auto ends = task_.buffer<std::int32_t>(kCounts, words_);
    std::copy_n(starts_.begin(), words_, ends.begin());
    for (WordId first = 0; first < words_; ++first) {
      if (first == kStart) continue;
      for (std::int32_t at = starts_[first]; at < ends_[first]; ++at) {
        prefetch(&text_[ahead_of(at, first).position]);
        const std::int32_t position = places_[at].position - 1;
        moved[ends[text_[position]]++] = {position, places_[at].ngram};
      }
      task_.advance(1 + 10 * std::int64_t{ends_[first] - starts_[first]});
    }
    places_ = std::move(moved);
    ends_ = std::move(ends);
  }

  const Task& task_;
  Buffer<WordId> text_;
  WordId words_;
  /// The places of the n-grams that begin with word w lie from starts_[w] up to ends_[w].
  Buffer<std::int32_t> starts_;
  Buffer<std::int32_t> ends_;
  Buffer<Place> places_;
};

/// Counts the different words that come before each n-gram, unless it starts with `<s>`.
void count_continuations(Level& level, const Level& longer) {
  for (std::int32_t at = 0; at < level.ngrams.size(); ++at) {
    if (at < level.starts[kStart] || at >= level.starts[kStart + 1]) level.ngrams[at].count = 0;
  }
  for (const Level::Ngram& ngram : longer.ngrams) ++level.ngrams[ngram.suffix].count;
}

/// What to take off a count of 0, 1, 2, and 3 or more.
using Discounts = std::array<double, 4>;

Discounts discounts_for(const Level& level) {
  constexpr Discounts kFallback{0, 0.5, 1, 1.5};
  std::array<double, 6> seen{};
  for (const Level::Ngram& ngram : level.ngrams) ++seen.at(std::min(ngram.count, 5));
  Discounts discounts{};
  for (int count = 1; count <= 3; ++count) {
    if (seen.at(count) == 0) return kFallback;
    const double ratio = seen[1] / (seen[1] + 2 * seen[2]) * seen.at(count + 1) / seen.at(count);
    discounts.at(count) = count - (count + 1) * ratio;
    if (discounts.at(count) <= 0) return kFallback;
  }
  return discounts;
}

/// Adds a level to the model, and returns its probabilities. `first_context` is the builder's index
/// of the level before, if there is one.
Buffer<float> interpolate(const Level& level, const Buffer<float>& shorter,
                          std::optional<NgramBuilder::Index> first_context, NgramBuilder& builder,
                          const Task& task) {
  const Discounts discounts = discounts_for(level);
  const auto discount = [&](const Level::Ngram& ngram) {
    return discounts.at(std::min(ngram.count, 3));
  };
  auto probabilities = task.buffer<float>(kCounts);
  probabilities.reserve(level.ngrams.size());
  for (const Level::Ngram* next = level.ngrams.begin(); next != level.ngrams.end();) {
    const Level::Ngram* first = next;
    double total = 0;
    double freed = 0;
    for (; next != level.ngrams.end() && next->context == first->context; ++next) {
      total += next->count;
      freed += discount(*next);
    }
    const auto context = first_context ? *first_context + first->context : NgramBuilder::kNoContext;
    if (first_context) builder.set_backoff(context, std::log(static_cast<float>(freed / total)));
    for (const Level::Ngram& ngram : std::span(first, next)) {
      const auto probability = static_cast<float>(
          (ngram.count - discount(ngram) + freed * shorter[ngram.suffix]) / total);
      probabilities.push_back(probability);
      builder.add_after(context, ngram.word,
                        ngram.word == kStart ? kStartScore : std::log(probability), 0);
    }
    task.advance(20 * (next - first));
  }
  builder.end_length();
  return probabilities;
}

void add_levels(Counter counter, int order, NgramBuilder& builder, const Task& task) {
  Level level = counter.unigrams();
  auto probabilities =
      task.buffer<float>(kCounts, 1, 1 / static_cast<float>(level.ngrams.size() - 1));
  std::optional<NgramBuilder::Index> first_context;
  NgramBuilder::Index added = 0;
  for (int length = 1; !level.ngrams.empty(); ++length) {
    Level longer = length < order ? counter.extend(level) : Level();
    if (length < order) count_continuations(level, longer);
    probabilities = interpolate(level, probabilities, first_context, builder, task);
    first_context = added;
    added += static_cast<NgramBuilder::Index>(level.ngrams.size());
    level = std::move(longer);
  }
}

constexpr const char* kOperation = "NgramLm.estimate";

}  // namespace
}  // namespace detail

NgramLm NgramLm::estimate(const TextSource& next_text, int order, const Context& context) {
  using namespace detail;
  const Call call(kOperation, context);
  if (order < 1 || order > kHighestOrder) {
    call.fail("order is ", order, ", but must be from 1 to ", kHighestOrder);
  }
  return run_task(call, 1e9, [&](const Task& task) {
    GrowingWords words(task);
    Buffer<WordId> text = read_text(next_text, words, task);
    NgramBuilder builder(order, task);
    add_levels(Counter(std::move(text), words.size(), task), order, builder, task);
    return NgramAccess::lm_of(builder.finish(std::move(words).freeze()));
  });
}

NgramLm NgramLm::estimate(std::span<const std::vector<std::string>> sentences, int order,
                          const Context& context) {
  std::string text;
  std::int64_t given = 0;
  const auto next_text = [&]() -> std::optional<std::string_view> {
    if (given == std::ssize(sentences)) return {};
    text.clear();
    detail::append_words(text, sentences[given], {detail::kOperation, given});
    ++given;
    return text;
  };
  return estimate(next_text, order, context);
}

}  // namespace pathsum
