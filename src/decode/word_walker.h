// The CTC topology, a vocabulary and an n-gram model, composed as the search goes. See moves.h.
//
// A token sequence has one path for each way to read it as words. A word is unknown only if it is
// not in the tree, and the model scores it exactly once its end is seen. Until then, the search is
// guided by the best word that it could still become.
#pragma once

#include "decode/hotword_view.h"
#include "decode/tables.h"

namespace pathsum::detail::decode {

/// Moves the history on by a word, which may be kNoWord for one that the model cannot score.
PATHSUM_INLINE void score_word(const Tables& model, WordId word, Move& move) {
  if (!model.has_lm()) return;
  if (word == kNoWord) {
    move.lm += model.unknown_guess;
    move.next.history = kEmptyHistory;
    return;
  }
  const NgramStep step = model.lm.step(move.next.history, word);
  move.lm += static_cast<float>(step.score);
  move.next.history = step.next;
}

class WordWalker {
 public:
  static constexpr bool kUsesLive = true;

  /// The tables and the hotwords, which may be null, must outlive it.
  PATHSUM_INLINE WordWalker(const Tables& model, const Weights& weights,
                            const HotwordView* hotwords)
      : model_(model),
        hotwords_(hotwords),
        spelled_hotwords_(model_.mode == Mode::lexicon ? nullptr : hotwords),
        has_tree_(model_.has_tree()),
        allows_unknown_(weights.is_open()),
        is_open_(allows_unknown_ || !has_tree_),
        lm_weight_(static_cast<float>(weights.lm_weight)),
        word_score_(static_cast<float>(weights.word_score)),
        unknown_score_(static_cast<float>(weights.unknown_score)),
        letter_score_(has_tree_ ? static_cast<float>(weights.unknown_letter_score) : 0),
        unknown_guess_(unknown_score_ + lm_weight_ * model_.unknown_guess) {}

  /// Whether nothing but the frame scores tells paths apart, so that none can catch up.
  bool is_greedy() const {
    return !has_tree_ && !model_.has_lm() && hotwords_ == nullptr && word_score_ == 0;
  }

  Key start() const {
    return {kRoot, model_.lm.start, hotwords_ == nullptr ? 0 : hotwords_->start, model_.blank};
  }
  PATHSUM_INLINE static Label last_label(const Key& key) { return key.last; }
  void prefetch(const Key& later, const Key&) const {
    if (later.state >= 0) detail::prefetch(&model_.tree[later.state]);
  }
  static constexpr bool may_have_epsilons(const Key&) { return false; }
  template <class Visit>
  static void follow_epsilons(const Key&, Visit&) {}

  template <class Visit>
  PATHSUM_INLINE void emit(const Key& key, const Frame& frame, Visit& visit) const {
    emit_blank_and_repeat(key, model_.blank, frame, visit.ahead(), visit);
    for (const auto [score, token] : frame.live) {
      if (!visit.wants(score)) break;
      if (token != key.last) say(key, token, score, visit);
    }
  }

  PATHSUM_INLINE static std::int64_t count_parts(const Key&, const Frame& frame) {
    return 1 + static_cast<std::int64_t>(frame.live.size());
  }
  template <class Visit>
  PATHSUM_INLINE void emit_part(const Key& key, const Frame& frame, std::int64_t part,
                                Visit& visit) const {
    if (part == 0) return emit_blank_and_repeat(key, model_.blank, frame, visit.ahead(), visit);
    const LiveLabel live = frame.live[part - 1];
    if (visit.wants(live.score) && live.label != key.last) say(key, live.label, live.score, visit);
  }

  /// Each move that starts a token.
  template <class Visit>
  PATHSUM_INLINE void say(const Key& key, Label token, float acoustic, Visit& visit) const {
    Move move{{token, kNoEvent, acoustic}, {key.state, key.history, key.hot, token}};
    if (model_.has_token_lm) {
      if (model_.lm_words[token] == kNoWord && !allows_unknown_) return;
      score_word(model_, model_.lm_words[token], move);
    }
    const TokenMeaning& meaning = model_.alphabet[token];
    if (meaning.is_silent) return arrive(move, visit);
    if (key.state != kRoot && meaning.before != Break::never) {
      after_word(move, meaning, visit);
      if (meaning.before == Break::always) return inside_phrase(move, visit);
    }
    spell(move, meaning, is_open_, visit);
  }

  template <class Visit>
  PATHSUM_ANYWHERE void finish(const Key& key, Visit& visit) const {
    const auto end_sentence = [&](Move move) {
      if (model_.has_lm()) move.lm += static_cast<float>(model_.lm.end_score(move.next.history));
      if (move.lm != kImpossible) visit(move);
    };
    const Move move{{kFinal}, key};
    key.state == kRoot ? end_sentence(move) : end_word(move, end_sentence);
  }

 private:
  // A key's state is a node of the tree, or one of these.
  static constexpr std::int32_t kRoot = WordTreeView::kRoot;
  static constexpr std::int32_t kInUnknown = -1;
  static constexpr std::int32_t kOnlyMarks = -2;
  /// Punctuation after the word at a node; and back again.
  static constexpr std::int32_t marks_after(std::int32_t node) { return -3 - node; }

  template <class Visit>
  PATHSUM_INLINE void arrive(Move& move, Visit& visit) const {
    if (move.lm == kImpossible) return;
    if (const std::int32_t state = move.next.state; state > kRoot || state < kOnlyMarks) {
      const WordTreeView::Node& node = model_.tree[state > kRoot ? state : marks_after(state)];
      move.ahead = std::max(lm_weight_ * node.best_below,
                            unknown_guess_ + letter_score_ * static_cast<float>(node.letters));
    }
    if (hotwords_ != nullptr) move.ahead += hotwords_->promise(move.next.hot);
    visit(move);
  }

  template <class Visit>
  PATHSUM_ANYWHERE void after_word(const Move& move, const TokenMeaning& meaning,
                                   Visit& visit) const {
    // Where the tokens show breaks, only the vocabulary may add one.
    const bool may_be_unknown =
        is_open_ && (meaning.before == Break::always || !model_.alphabet.shows_breaks);
    if (!may_be_unknown && meaning.symbol_count > 0) {
      const Symbol first = model_.alphabet.symbols_of(meaning)[0];
      if (!model_.alphabet.is_mark(first) && model_.tree.child(model_.tree[kRoot], first) < 0)
        return;
    }
    end_word(move, [&](Move ended) { spell(ended, meaning, may_be_unknown, visit); });
  }

  /// A lexicon's entry may have a break in it.
  template <class Visit>
  PATHSUM_INLINE void inside_phrase(Move& move, Visit& visit) const {
    if (model_.mode != Mode::lexicon || move.next.state < 0) return;
    move.next.state = model_.tree.child(model_.tree[move.next.state], move.label);
    if (move.next.state != WordTreeView::kAbsent) arrive(move, visit);
  }

  template <class Visit>
  PATHSUM_INLINE void spell(Move& move, const TokenMeaning& meaning, bool may_be_unknown,
                            Visit& visit) const {
    if (move.next.state == kRoot && meaning.symbol_count > 0) move.extra += word_score_;
    for (const Symbol symbol : model_.alphabet.symbols_of(meaning)) {
      const std::int32_t state = move.next.state;
      const std::int32_t child =
          state < 0 ? WordTreeView::kAbsent : model_.tree.child(model_.tree[state], symbol);
      if (child != WordTreeView::kAbsent) {
        move.next.state = child;
      } else if (!leave_tree(move, symbol, may_be_unknown, visit)) {
        return;
      }
      if (spelled_hotwords_ != nullptr && !model_.alphabet.is_mark(symbol))
        spelled_hotwords_->step(move, symbol);
    }
    arrive(move, visit);
  }

  /// For a symbol that the tree has no way on for. False if there is no other.
  template <class Visit>
  PATHSUM_INLINE bool leave_tree(Move& move, Symbol symbol, bool may_be_unknown,
                                 Visit& visit) const {
    std::int32_t& state = move.next.state;
    const bool is_mark = model_.alphabet.is_mark(symbol);
    if (state == kInUnknown || !has_tree_) {
      state = kInUnknown;
      if (!is_mark) move.extra += letter_score_;
      return true;
    }
    const std::int32_t index =
        state >= 0 ? state : (state == kOnlyMarks ? kRoot : marks_after(state));
    const WordTreeView::Node& node = model_.tree[index];
    if (is_mark && (node.letters == 0 || node.ending_count > 0)) {
      state = node.letters == 0 ? kOnlyMarks : marks_after(index);
      return true;
    }
    if (node.letters == 0 && state != kRoot) {
      state = model_.tree.child(model_.tree[kRoot], symbol);
      if (state != WordTreeView::kAbsent) return true;
    }
    if (!may_be_unknown) return false;
    become_unknown(move, node.letters + (is_mark ? 0 : 1));
    // Most such moves are hopeless before the model is asked, unless they are in a hotword.
    if constexpr (requires { visit.could_keep(move); }) {
      if (move.next.hot == 0 && !visit.could_keep(move)) return false;
    }
    score_word(model_, model_.unknown_word, move);
    return true;
  }

  PATHSUM_INLINE void become_unknown(Move& move, std::int32_t letters) const {
    move.next.state = kInUnknown;
    move.extra += unknown_score_ + letter_score_ * static_cast<float>(letters);
  }

  /// Calls `then` for each word that can end here, with the move back at the root.
  template <class Then>
  PATHSUM_INLINE void end_word(const Move& move, Then then) const {
    const auto close = [&](Move& ended, Word word) {
      ended.word = word;
      ended.next.state = kRoot;
      if (hotwords_ != nullptr)
        hotwords_->step(ended, word == kSpelled ? HotwordView::kBreak : word);
      then(ended);
    };
    Move ended = move;
    const std::int32_t state = move.next.state;
    if (state == kInUnknown || state == kOnlyMarks) return close(ended, kSpelled);
    const WordTreeView::Node& node = model_.tree[state > kRoot ? state : marks_after(state)];
    for (const Ending& ending : model_.tree.endings_of(node)) {
      ended = move;
      score_word(model_, ending.lm_word, ended);
      ended.extra += lm_weight_ * ending.pronunciation_score;
      close(ended, ending.word);
    }
    if (node.ending_count > 0 || (node.letters > 0 && !is_open_)) return;
    if (node.letters > 0) {
      become_unknown(ended, node.letters);
      score_word(model_, model_.unknown_word, ended);
    }
    close(ended, kSpelled);
  }

  const Tables& model_;
  const HotwordView* hotwords_;
  const HotwordView* spelled_hotwords_;  ///< null if they are read as word ids
  bool has_tree_;
  bool allows_unknown_;
  bool is_open_;
  float lm_weight_;
  float word_score_;
  float unknown_score_;
  float letter_score_;
  float unknown_guess_;
};

}  // namespace pathsum::detail::decode
