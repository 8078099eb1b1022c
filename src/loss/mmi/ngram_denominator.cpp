// LF-MMI's denominator for an n-gram model.
//
// Each history, with the token that led to it, has three states: in that token, in a blank after
// it, and ready for another, which both reach by epsilon. Only the blank may repeat the token.
//
// The ready state needs a way to every other word. A small or dense model gives it an arc for each.
// Otherwise back-off stays factored, with no subtraction: the words are the leaves of a binary
// tree, and a state for a history and a subtree says those words as that history predicts them. A
// longer history has arcs for its own n-grams, and backs off by epsilon to the subtrees between
// them. That takes about log2(words / n-grams) arcs for each n-gram.
#include <algorithm>
#include <cmath>

#include "core/isa.h"
#include "loss/mmi/ngram_terms.h"

namespace pathsum::detail::mmi {
namespace {

constexpr const char* kDenominator = "the denominator";

/// By the time of a frame each way, in arcs of the expanded graph. The costs were fitted to models
/// of 40 to 1,250 tokens.
bool should_factor(const NgramView& view, const Task& task) {
  constexpr double kOwnLink = 1.5;
  constexpr double kSubtree = 7.5;
  constexpr double kBytesToBuildAnArc = 150;
  auto is_backed_off_to = task.buffer<std::uint8_t>(kDenominator, view.num_states);
  for (NgramState history = 0; history < view.num_states; ++history) {
    is_backed_off_to[view.histories[history].backoff_state] = 1;
  }
  const double words = view.num_words;
  double factored = 0;
  double histories = view.num_states;
  for (NgramState history = 0; history < view.num_states; ++history) {
    const double own = view.end(history) - view.begin(history);
    const double between = std::min(words - own, (own + 1) * std::log2(words / (own + 1) + 1));
    factored += kOwnLink * (own + between) + is_backed_off_to[history] * kSubtree * (own + between);
  }
  for (WordId word = 0; word < view.num_words; ++word) {
    if (view.entries[word].next != kEmptyHistory) continue;
    ++histories;
    factored += kOwnLink * std::log2(words + 1);
  }
  const double expanded = histories * words;
  return factored < expanded ||
         expanded * kBytesToBuildAnArc > static_cast<double>(task.budget().available());
}

class Denominator {
 public:
  Denominator(const NgramView& view, std::span<const float> scores, std::span<const Label> tokens,
              Label blank, Parameters parameters, const Task& task)
      : view_(view),
        scores_(scores),
        tokens_(tokens),
        blank_(blank),
        task_(task),
        is_factored_(!reference_is_active() && should_factor(view, task)),
        network_(parameters, task),
        terms_(task.budget(), kDenominator, std::ssize(scores), kNoTerm),
        in_token_(task.budget(), kDenominator, std::int64_t{view.num_states} + view.num_words,
                  kNoState),
        contexts_(task.budget(), kDenominator),
        subtrees_(task.budget(), kDenominator),
        subtree_index_(task.budget(), kDenominator),
        taken_(task.budget(), kDenominator) {}

  Network build() && {
    const State start = new_state();
    network_.add(start, start, blank_, graph::kFree);
    add_ready(start, view_.start, kNoWord);
    for (std::int64_t context = 0, subtree = 0;
         context < contexts_.size() || subtree < subtrees_.size();) {
      if (context < contexts_.size()) add_context(contexts_[context++]);
      if (subtree < subtrees_.size()) add_subtree(subtrees_[subtree++]);
    }
    Draft& draft = network_.draft;
    draft = Draft::sorted_by_source(draft.arcs, draft.outputs, states_, task_);
    draft.finish(states_, task_);
    return std::move(network_);
  }

 private:
  static constexpr Term kNoTerm = -1;

  struct Context {
    NgramState history;
    WordId word;
    State in_token;
  };

  struct Words {
    WordId begin;
    WordId end;

    WordId middle() const { return begin + (end - begin) / 2; }
    bool operator==(const Words&) const = default;
  };

  struct Subtree {
    NgramState history;
    Words words;
    State state;
  };

  State new_state() { return next_state(states_++, task_); }

  Term term_of(std::int64_t parameter) {
    Term& term = terms_[parameter];
    if (term == kNoTerm) term = network_.formulas.parameter(parameter, scores_[parameter]);
    return term;
  }

  Step step(NgramState history, WordId word, Term before) {
    return exact_step(view_, history, word, before, network_.formulas,
                      [&](std::int64_t parameter) { return term_of(parameter); });
  }

  void back_off(NgramState& history, Term& before) {
    before = network_.formulas.times(before, term_of(backoff_parameter(view_, history)));
    history = view_.histories[history].backoff_state;
  }

  std::span<const NgramEntry> entries_of(NgramState history) const {
    return {view_.entries + view_.begin(history), view_.entries + view_.end(history)};
  }

  void add_word(State source, NgramState history, WordId word, Term before) {
    task_.advance(40);
    if (tokens_[word] < 0) return;
    const auto [next, term] = step(history, word, before);
    if (term == graph::kNever) return;
    // Any history but the empty one ends in its word.
    State& in_token =
        in_token_[next == kEmptyHistory ? std::int64_t{view_.num_states} + word : next];
    if (in_token == kNoState) {
      in_token = new_state();
      contexts_.push_back({next, word, in_token});
    }
    network_.add(source, in_token, tokens_[word], term);
  }

  void add_context(Context context) {
    const auto [history, word, in_token] = context;
    const State in_blank = new_state();
    const State ready = new_state();
    network_.add(in_token, in_token, tokens_[word], graph::kFree);
    network_.add(in_token, ready, kEpsilon, graph::kFree);
    network_.add(in_blank, ready, kEpsilon, graph::kFree);
    network_.add(ready, in_blank, blank_, graph::kFree);
    add_word(in_blank, history, word, graph::kFree);
    add_ready(ready, history, word);
  }

  /// The end, and every word but `last`.
  void add_ready(State ready, NgramState history, WordId last) {
    const bool ends_freely = view_.end_word == kNoWord;
    network_.add(ready, kNoState, kFinal,
                 ends_freely ? graph::kFree : step(history, view_.end_word, graph::kFree).term);
    taken_.clear();
    Term before = graph::kFree;
    if (history != kEmptyHistory) {
      for (const NgramEntry& entry : entries_of(history)) {
        taken_.push_back(entry.word);
        if (entry.word != last) add_word(ready, history, entry.word, before);
      }
      back_off(history, before);
    }
    if (last != kNoWord && !std::ranges::binary_search(taken_, last)) {
      taken_.push_back(last);
      std::ranges::sort(taken_);
    }
    add_words(ready, history, {0, view_.num_words}, taken_, before);
  }

  /// All the words of a subtree but those that are `taken`, as the history predicts them.
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
  void add_words(State source, NgramState history, Words words, std::span<const WordId> taken,
                 Term before) {
    if (before == graph::kNever || std::ssize(taken) == words.end - words.begin) return;
    if (words.end - words.begin == 1) {
      add_word(source, history, words.begin, before);
    } else if (is_factored_ && taken.empty() && words.end - words.begin > 2) {
      add_way_to_subtree(source, history, words, before);
    } else {
      const auto lower = std::ranges::lower_bound(taken, words.middle()) - taken.begin();
      add_words(source, history, {words.begin, words.middle()}, taken.first(lower), before);
      add_words(source, history, {words.middle(), words.end}, taken.subspan(lower), before);
    }
  }

  void add_way_to_subtree(State source, NgramState history, Words words, Term before) {
    task_.advance(60);
    while (true) {
      const auto entries = entries_of(history);
      const auto first = std::ranges::lower_bound(entries, words.begin, {}, &NgramEntry::word);
      if (first != entries.end() && first->word < words.end) break;
      back_off(history, before);
    }
    const State fresh = next_state(subtrees_.size(), task_);
    const State found = subtree_index_.find_or_add(
        hash_with(hash_with(hash_with(0, history), words.begin), words.end), fresh,
        [&](State known) {
          return subtrees_[known].history == history && subtrees_[known].words == words;
        });
    if (found == fresh) subtrees_.push_back({history, words, new_state()});
    network_.add(source, subtrees_[found].state, kEpsilon, before);
  }

  void add_subtree(Subtree subtree) {
    const auto [history, words, state] = subtree;
    add_words(state, history, {words.begin, words.middle()}, {}, graph::kFree);
    add_words(state, history, {words.middle(), words.end}, {}, graph::kFree);
  }

  const NgramView& view_;
  std::span<const float> scores_;
  std::span<const Label> tokens_;
  Label blank_;
  const Task& task_;
  bool is_factored_;
  Network network_;  ///< its arcs are in no order until the end
  std::int64_t states_ = 0;
  Buffer<Term> terms_;  ///< for each parameter
  Buffer<State>
      in_token_;  ///< for each history, and then for each word that leads to the empty one
  Buffer<Context> contexts_;
  Buffer<Subtree> subtrees_;
  HashIndex subtree_index_;
  Buffer<WordId> taken_;
};

}  // namespace

Network ngram_denominator(const NgramView& view, std::span<const float> scores,
                          std::span<const Label> tokens, Label blank, Parameters parameters,
                          const Task& task) {
  return Denominator(view, scores, tokens, blank, parameters, task).build();
}

}  // namespace pathsum::detail::mmi
