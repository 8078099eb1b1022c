// Rescoring a lattice is one more search, with no beam, that may take only the lattice's links.
#include "decode/beam_search.h"
#include "decode/word_walker.h"
#include "fsa/graph.h"

namespace pathsum::detail::decode {
namespace {

/// A key's `last` is its node in the lattice. See moves.h.
class LatticeWalker {
 public:
  static constexpr bool kUsesLive = false;
  /// A frame cannot be passed over, since the node would stay behind.
  static constexpr const char* kDeadEnd =
      "the new model allows no path of the lattice; decode with a finite unknown_score";

  LatticeWalker(const LatticeGraph& graph, const Setup& setup, const HotwordAutomaton* hotwords)
      : graph_(graph), model_(*setup.model), words_(model_, setup.settings, hotwords) {}

  static bool is_greedy() { return false; }
  Key start() const {
    Key key = words_.start();
    key.last = 0;
    return key;
  }
  Label last_label(const Key& key) const { return graph_.nodes.items[key.last].last; }
  static void prefetch(const Key&, const Key&) {}
  bool may_have_epsilons(const Key& key) const {
    return model_.has_epsilons() &&
           std::ranges::count(graph_.links_of(key.last), kEpsilon, &Link::label) > 0;
  }

  template <class Visit>
  void emit(const Key& key, const Frame&, Visit& visit) const {
    for (const Link& link : graph_.links_of(key.last)) {
      if (link.label >= 0) take(key, link, visit);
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
  void take_all(const Key& key, Label label, Visit& visit) const {
    for (const Link& link : graph_.links_of(key.last)) {
      if (link.label == label) take(key, link, visit);
    }
  }

  template <class Visit>
  void take(const Key& key, const Link& link, Visit& visit) const {
    auto arrive = [&](Move move) {
      move.next.last = link.destination;
      move.ahead = 0;
      if (move.lm != kImpossible) visit(move);
    };
    if (model_.mode == Mode::graph) {
      Move move{{link.label, link.word, link.acoustic, 0, link.extra}, key};
      if (link.word != kNoEvent) {
        score_word(model_, model_.lm_words[link.word], move);
        move.lm += model_.share_of_unknown(link.word);
      }
      if (link.label == kFinal)
        move.lm += static_cast<float>(model_.lm.end_score(move.next.history));
      arrive(move);
    } else if (link.label == kFinal) {
      words_.finish(key, arrive);
    } else if (graph_.starts_token(link, model_.blank)) {
      words_.say(key, link.label, link.acoustic, arrive);
    } else {
      arrive({{link.label, kNoEvent, link.acoustic}, key});
    }
  }

  const LatticeGraph& graph_;
  const Model& model_;
  WordWalker words_;
};

}  // namespace

LatticeGraph rescored(const LatticeGraph& graph, const Setup& setup,
                      const HotwordAutomaton* hotwords, const Task& task) {
  const Setup unpruned(
      setup.model,
      setup.settings.with({.beam = kInfinity<double>, .max_active = kMostStates}, task.call()));
  BeamSearch search(LatticeWalker(graph, unpruned, hotwords), unpruned, true, task);
  while (search.frames() < graph.frames()) search.advance({}, 0, task);
  LatticeGraph result = search.finish_lattice(task);
  result.is_complete &= graph.is_complete;
  result.is_tightened |= graph.is_tightened;
  return result;
}

}  // namespace pathsum::detail::decode
