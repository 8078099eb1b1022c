#include "lang/ngram_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace pathsum::detail {
namespace {

constexpr const char* kSorting = "the sorting of n-grams";
/// The score of a context that is there only because a longer n-gram needs it.
constexpr float kImplied = std::numeric_limits<float>::quiet_NaN();

}  // namespace

NgramBuilder::NgramBuilder(int order, const Task& task)
    : task_(task),
      order_(order),
      entries_(task.budget(), kNgrams),
      backoffs_(task.budget(), kNgrams),
      strays_(task.budget(), kNgrams),
      stray_words_(task.budget(), kNgrams) {}

NgramBuilder::Index NgramBuilder::children_end(Index ngram) const {
  return ngram + 1 < begin_ ? entries_[ngram + 1].next : begin_;
}

void NgramBuilder::add(std::span<const WordId> ngram, float score, float backoff) {
  if (length_ == 1) {
    add_after(kNoContext, ngram[0], score, backoff);
    return;
  }
  waiting_.push_back({ngram.back(), score, backoff});
  for (const WordId word : ngram) waiting_words_.push_back(word);
  if (waiting_.size() == kSearchesInStep) place_waiting();
}

void NgramBuilder::place_waiting() {
  const auto ngram = [&](std::size_t at) {
    return std::span(waiting_words_).subspan(at * length_, length_);
  };
  searches_.resize(waiting_.size());
  for (std::size_t at = 0; at < searches_.size(); ++at) {
    searches_[at].first = ngram(at).front();
    searches_[at].count = std::max(ngram(at).front(), ngram(at).back()) < unigrams_ ? 1 : 0;
  }
  for (int depth = 1; depth < length_ - 1; ++depth) {
    for (std::size_t at = 0; at < searches_.size(); ++at) {
      NgramSearch& search = searches_[at];
      if (search.count == 0) continue;
      search.word = ngram(at)[depth];
      search.count = children_end(search.first) - entries_[search.first].next;
      search.first = entries_[search.first].next;
    }
    narrow_all(entries_.data(), searches_);
  }
  for (std::size_t at = 0; at < searches_.size(); ++at) {
    const auto [word, score, backoff] = waiting_[at];
    if (searches_[at].count == 0) {
      add_stray(ngram(at), score, backoff);
    } else {
      add_after(searches_[at].first, word, score, backoff);
    }
  }
  waiting_.clear();
  waiting_words_.clear();
}

void NgramBuilder::add_after(Index context, WordId word, float score, float backoff) {
  if (entries_.size() == kMostNgrams) {
    task_.fail<LimitError>("a model can have at most ", kMostNgrams, " n-grams; prune it");
  }
  if (is_sorted_ && entries_.size() > begin_) {
    is_sorted_ = std::pair(entries_.back().next, entries_.back().word) < std::pair(context, word);
  }
  entries_.push_back({word, score, context});
  if (keeps_backoffs()) backoffs_.push_back(backoff);
}

void NgramBuilder::add_late_word(WordId word, float score) { add_stray({&word, 1}, score, 0); }

void NgramBuilder::add_stray(std::span<const WordId> ngram, float score, float backoff) {
  strays_.push_back({stray_words_.size(), static_cast<std::int32_t>(ngram.size()), score, backoff});
  stray_words_.append(ngram);
}

/// A stable counting sort. It leaves in each context's `next` the end of its children.
void NgramBuilder::group_by_context() {
  const auto end = static_cast<Index>(entries_.size());
  for (Index context = contexts_begin_; context < begin_; ++context) entries_[context].next = 0;
  for (Index at = begin_; at < end; ++at) ++entries_[entries_[at].next].next;
  Index first = begin_;
  for (Index context = contexts_begin_; context < begin_; ++context) {
    first += std::exchange(entries_[context].next, first);
  }
  for (Index at = begin_; at < end; ++at) entries_[at].next = entries_[entries_[at].next].next++;
  task_.advance(8 * std::int64_t{end - begin_});
  if (is_sorted_) return;

  // A field at a time, so that little room is needed.
  const auto move_field = [&]<class Field>(Field field) {
    using Value = std::remove_reference_t<std::invoke_result_t<Field, Index>>;
    auto moved = task_.buffer<Value>(kSorting, end - begin_);
    for (Index at = begin_; at < end; ++at) moved[entries_[at].next - begin_] = field(at);
    for (Index at = begin_; at < end; ++at) field(at) = moved[at - begin_];
    task_.advance(8 * moved.size());
  };
  move_field([&](Index at) -> WordId& { return entries_[at].word; });
  move_field([&](Index at) -> float& { return entries_[at].score; });
  if (keeps_backoffs()) move_field([&](Index at) -> float& { return backoffs_[at]; });
}

/// Sorts one context's children, drops repeats, and moves the rest down to `to`. Returns their end.
NgramBuilder::Index NgramBuilder::sort_siblings(Index context, Index begin, Index end, Index to,
                                                Buffer<Sibling>& siblings) {
  task_.advance(2 + 30 * std::int64_t{end - begin});
  const std::span children(entries_.data() + begin, entries_.data() + end);
  const auto disorder =
      std::ranges::adjacent_find(children, std::greater_equal(), &NgramEntry::word);
  if (to == begin && disorder == children.end()) return end;

  siblings.clear();
  for (Index at = begin; at < end; ++at) {
    siblings.push_back(
        {entries_[at].word, entries_[at].score, keeps_backoffs() ? backoffs_[at] : 0});
  }
  std::ranges::sort(siblings, {}, &Sibling::word);
  const auto merit = [](const Sibling& sibling) {
    return std::tuple(!std::isnan(sibling.score), sibling.score, sibling.backoff);
  };
  for (const Sibling* next = siblings.begin(); next != siblings.end(); ++to) {
    Sibling best = *next;
    for (++next; next != siblings.end() && next->word == best.word; ++next) {
      const bool is_repeat = !std::isnan(best.score) && !std::isnan(next->score);
      if (is_repeat && repeats_.count++ == 0) repeats_.example = words_of(context, best.word);
      if (merit(*next) > merit(best)) best = *next;
    }
    entries_[to] = {best.word, best.score, 0};
    if (keeps_backoffs()) backoffs_[to] = best.backoff;
  }
  return to;
}

std::vector<WordId> NgramBuilder::words_of(Index context, WordId word) const {
  std::vector<WordId> words{word};
  const std::span shorter(entries_.data(), contexts_begin_);
  while (context != kNoContext) {
    words.push_back(entries_[context].word);
    const auto after = std::ranges::upper_bound(shorter, context, {}, &NgramEntry::next);
    context = static_cast<Index>(after - shorter.begin()) - 1;
  }
  std::ranges::reverse(words);
  return words;
}

void NgramBuilder::end_length() {
  place_waiting();
  auto siblings = task_.buffer<Sibling>(kSorting);
  Index kept = begin_;
  if (length_ == 1) {
    kept = sort_siblings(kNoContext, 0, static_cast<Index>(entries_.size()), 0, siblings);
    unigrams_ = kept;
  } else {
    group_by_context();
    for (Index context = contexts_begin_, begin = begin_; context < begin_; ++context) {
      const Index end = std::exchange(entries_[context].next, kept);
      kept = is_sorted_ ? end : sort_siblings(context, begin, end, kept, siblings);
      begin = end;
    }
  }
  entries_.resize(kept);
  if (keeps_backoffs()) backoffs_.resize(kept);
  for (Index at = begin_; at < kept; ++at) entries_[at].next = kept;
  contexts_begin_ = std::exchange(begin_, kept);
  is_sorted_ = true;
  ++length_;
}

/// Leaves in each entry's `next` its own state, or kEmptyHistory if it is none.
Buffer<NgramHistory> NgramBuilder::make_states() {
  const auto backoff_of = [&](Index at) { return at < backoffs_.size() ? backoffs_[at] : 0; };
  const auto is_state = [&](Index at, Index end) {
    return entries_[at].next < end || backoff_of(at) != 0;
  };
  NgramState state = 1;
  for (Index at = 0; at < begin_; ++at) state += is_state(at, children_end(at)) ? 1 : 0;
  auto histories = task_.buffer<NgramHistory>(kNgrams);
  histories.resize_uninitialised(state + 1);
  histories[kEmptyHistory] = {0, kEmptyHistory, 0};
  histories[state] = {begin_, kEmptyHistory, 0};

  // From the end, so that the back-offs' memory goes back as the states' is first touched.
  constexpr Index kShrinkInterval = 1 << 18;
  for (Index at = begin_ - 1, end = begin_; at >= 0; --at) {
    const bool is_one = is_state(at, end);
    if (is_one) histories[--state] = {entries_[at].next, kEmptyHistory, backoff_of(at)};
    end = std::exchange(entries_[at].next, is_one ? state : kEmptyHistory);
    if (at % kShrinkInterval == 0 && at < backoffs_.size()) {
      backoffs_.resize(at);
      backoffs_.shrink_to_fit();
    }
    task_.advance(4);
  }
  return histories;
}

NgramModel NgramBuilder::link(FrozenWords words) {
  Buffer<NgramHistory> states = make_states();
  states.shrink_to_fit();
  entries_.shrink_to_fit();
  NgramHistory* histories = states.data();
  NgramEntry* entries = entries_.data();
  NgramModel model(order_, std::move(words), std::move(states).freeze(),
                   std::move(entries_).freeze(), task_);

  // As Aho and Corasick's failure links: each step is from a shorter history, which is complete.
  const NgramView view = model.view();
  const auto link_entry = [&](NgramEntry& entry, NgramState state, const NgramStep& shorter) {
    (entry.next == kEmptyHistory ? entry.next : histories[entry.next].backoff_state) = shorter.next;
    if (std::isnan(entry.score)) {
      entry.score = static_cast<float>(histories[state].backoff_score + shorter.score);
    }
  };
  std::vector<NgramState> owners;
  NgramState state = kEmptyHistory;
  Index at = unigrams_;
  Index end = unigrams_;
  for (const std::int64_t count : model.counts().subspan(1)) {
    for (end += static_cast<Index>(count); at < end;) {
      owners.resize(std::min<std::size_t>(kSearchesInStep, end - at));
      searches_.resize(owners.size());
      for (std::size_t ahead = 0; ahead < owners.size(); ++ahead) {
        while (view.end(state) <= at + static_cast<Index>(ahead)) ++state;
        owners[ahead] = state;
        searches_[ahead] = {histories[state].backoff_state, entries[at + ahead].word};
      }
      find_all(view, searches_);
      for (std::size_t ahead = 0; ahead < owners.size(); ++ahead) {
        const NgramSearch& search = searches_[ahead];
        const NgramEntry& found = entries[search.first];
        link_entry(entries[at++], owners[ahead],
                   search.count == 1 ? NgramStep{found.score, found.next}
                                     : view.step(search.state, search.word));
      }
      task_.advance(20 * std::ssize(owners));
    }
  }
  return model;
}

/// Few files have strays, so they simply cost a second build, with their contexts put in.
NgramModel NgramBuilder::with_strays(const NgramModel& placed, FrozenWords words) {
  NgramBuilder whole(order_, task_);
  const auto end_length = [&] {
    const int length = whole.length_;
    for (const Stray& stray : strays_) {
      const std::span ngram(&stray_words_[stray.first_word], std::min(length, stray.length));
      if (stray.length == length) whole.add(ngram, stray.score, stray.backoff);
      if (stray.length > length) whole.add(ngram, kImplied, 0);
      task_.advance(50);
    }
    whole.end_length();
  };
  placed.for_each_ngram(task_, [&](std::span<const WordId> ngram, float score, float backoff) {
    if (std::ssize(ngram) > whole.length_) end_length();
    whole.add(ngram, score, backoff);
  });
  while (whole.length_ < length_) end_length();
  if (repeats_.count == 0) repeats_.example = whole.repeats_.example;
  repeats_.count += whole.repeats_.count;
  return whole.link(std::move(words));
}

NgramModel NgramBuilder::finish(const FrozenWords& words) {
  NgramModel placed = link(words);
  if (strays_.empty()) return placed;
  return with_strays(placed, words);
}

}  // namespace pathsum::detail
