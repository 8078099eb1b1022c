// A ready-made graph, behind the CTC topology if it reads tokens. See moves.h.
#pragma once

#include "decode/hotwords.h"
#include "decode/model.h"
#include "decode/moves.h"

namespace pathsum::detail::decode {

template <Topology Over>
class GraphWalker {
 public:
  static constexpr bool kUsesLive = false;

  /// Both must outlive it. `hotwords` may be null.
  GraphWalker(const Setup& setup, const HotwordAutomaton* hotwords)
      : model_(*setup.model),
        graph_(model_.graph),
        hotwords_(hotwords),
        word_score_(static_cast<float>(setup.settings.word_score)) {}

  static bool is_greedy() { return false; }
  Key start() const { return {0, 0, 0, model_.blank}; }
  static Label last_label(const Key& key) { return key.last; }
  PATHSUM_INLINE void prefetch(const Key& later, const Key& sooner) const {
    detail::prefetch(graph_.offsets + later.state);
    detail::prefetch(graph_.arcs + graph_.begin(sooner.state));
    detail::prefetch(graph_.outputs + graph_.begin(sooner.state));
  }
  bool may_have_epsilons(const Key& key) const {
    return model_.has_any_epsilon && model_.has_epsilons[key.state];
  }

  template <class Visit>
  PATHSUM_INLINE void emit(const Key& key, const Frame& frame, Visit& visit) const {
    constexpr bool kAddsCtc = Over == Topology::ctc;
    if constexpr (kAddsCtc) emit_blank_and_repeat(key, model_.blank, frame, visit.ahead(), visit);
    for (const Arc& arc : graph_.arcs_of(key.state)) {
      if (arc.label < 0 || (kAddsCtc && arc.label == key.last)) continue;
      const float score = frame.scores[arc.label];
      if (visit.wants(score)) take(key, arc, score, kAddsCtc ? arc.label : key.last, visit);
    }
  }

  template <class Visit>
  void follow_epsilons(const Key& key, Visit& visit) const {
    take_all(key, kEpsilon, visit);
  }

  template <class Visit>
  void finish(const Key& key, Visit& visit) const {
    take_all(key, kFinal, visit);
  }

 private:
  template <class Visit>
  PATHSUM_INLINE void take_all(const Key& key, Label label, Visit& visit) const {
    for (const Arc& arc : graph_.arcs_of(key.state)) {
      if (arc.label == label) take(key, arc, 0, key.last, visit);
    }
  }

  template <class Visit>
  PATHSUM_INLINE void take(const Key& key, const Arc& arc, float acoustic, Label last,
                           Visit& visit) const {
    if (arc.score == kImpossible) return;
    Move move{{arc.label, kNoEvent, acoustic, arc.score}, {arc.destination, 0, key.hot, last}};
    if (const Label output = graph_.outputs[&arc - graph_.arcs]; output >= 0) {
      move.word = output;
      move.extra = word_score_;
      if (hotwords_ != nullptr) hotwords_->step(move, output);
    }
    if (hotwords_ != nullptr) move.ahead = hotwords_->promise(move.next.hot);
    visit(move);
  }

  const Model& model_;
  Graph graph_;
  const HotwordAutomaton* hotwords_;
  float word_score_;
};

}  // namespace pathsum::detail::decode
