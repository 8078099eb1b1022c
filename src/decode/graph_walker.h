// A ready-made graph, behind the CTC topology if it reads tokens. See moves.h.
#pragma once

#include "decode/hotword_view.h"
#include "decode/tables.h"

namespace pathsum::detail::decode {

template <bool AddsCtc>
class GraphWalker {
 public:
  static constexpr bool kUsesLive = false;

  /// The tables and the hotwords, which may be null, must outlive it.
  PATHSUM_INLINE GraphWalker(const Tables& model, const Weights& weights,
                             const HotwordView* hotwords)
      : model_(model),
        graph_(model.graph),
        hotwords_(hotwords),
        word_score_(static_cast<float>(weights.word_score)) {}

  static bool is_greedy() { return false; }
  Key start() const { return {0, 0, 0, model_.blank}; }
  PATHSUM_INLINE static Label last_label(const Key& key) { return key.last; }
  void prefetch(const Key& later, const Key& sooner) const {
    detail::prefetch(graph_.offsets + later.state);
    detail::prefetch(graph_.arcs + graph_.begin(sooner.state));
    detail::prefetch(graph_.outputs + graph_.begin(sooner.state));
  }
  PATHSUM_INLINE bool may_have_epsilons(const Key& key) const {
    return model_.has_epsilons() &&
           (model_.epsilon_bits[key.state >> 5] >> (key.state & 31) & 1) != 0;
  }

  template <class Visit>
  PATHSUM_INLINE void emit(const Key& key, const Frame& frame, Visit& visit) const {
    if constexpr (AddsCtc) emit_blank_and_repeat(key, model_.blank, frame, visit.ahead(), visit);
    for (const Arc& arc : graph_.arcs_of(key.state)) read(key, arc, frame, visit);
  }

  template <class Visit>
  void follow_epsilons(const Key& key, Visit& visit) const {
    take_all(key, kEpsilon, visit);
  }

  template <class Visit>
  PATHSUM_ANYWHERE void finish(const Key& key, Visit& visit) const {
    take_all(key, kFinal, visit);
  }

  PATHSUM_INLINE std::int64_t count_parts(const Key& key, const Frame&) const {
    return count_epsilon_parts(key) + (AddsCtc ? 1 : 0);
  }
  template <class Visit>
  PATHSUM_INLINE void emit_part(const Key& key, const Frame& frame, std::int64_t part,
                                Visit& visit) const {
    if (AddsCtc && part-- == 0)
      return emit_blank_and_repeat(key, model_.blank, frame, visit.ahead(), visit);
    read(key, graph_.arcs[graph_.begin(key.state) + part], frame, visit);
  }

  PATHSUM_INLINE std::int64_t count_epsilon_parts(const Key& key) const {
    return graph_.end(key.state) - graph_.begin(key.state);
  }
  template <class Visit>
  PATHSUM_INLINE void follow_epsilon_part(const Key& key, std::int64_t part, Visit& visit) const {
    const Arc& arc = graph_.arcs[graph_.begin(key.state) + part];
    if (arc.label == kEpsilon) take(key, arc, 0, key.last, visit);
  }

 private:
  template <class Visit>
  PATHSUM_INLINE void read(const Key& key, const Arc& arc, const Frame& frame, Visit& visit) const {
    if (arc.label < 0 || (AddsCtc && arc.label == key.last)) return;
    const float score = frame.scores[arc.label];
    if (visit.wants(score)) take(key, arc, score, AddsCtc ? arc.label : key.last, visit);
  }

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

  const Tables& model_;
  Graph graph_;
  const HotwordView* hotwords_;
  float word_score_;
};

}  // namespace pathsum::detail::decode
