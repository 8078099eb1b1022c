// The plain decoder. At each frame it keeps the best path for each key and text, within the beam.
// It has no lattice, no limit on its paths and no regard for memory.
#include <algorithm>
#include <map>
#include <tuple>

#include "decode/search.h"
#include "decode/walkers.h"

namespace pathsum::detail::decode {
namespace {

struct Item {
  Key key;
  float ahead = 0;
  Path path;

  double rank() const { return path.totals.score + ahead; }
};

using Items = std::map<std::tuple<int, int, int, int, std::string>, Item>;

/// Takes the moves of one item.
struct Extender {
  const Setup& setup;
  const Item from;  // NOLINT(cppcoreguidelines-avoid-const-or-ref-data-members)
  Items& items;
  std::vector<Item>* improved = nullptr;

  static bool wants(float score) { return score > kImpossible; }
  float ahead() const { return from.ahead; }

  void operator()(const Move& move) const {
    const Model& model = *setup.model;
    Item item{move.label == kFinal ? Key{} : move.next, move.ahead, from.path};
    Path& path = item.path;
    path.add(path.frames, move.label == model.blank ? kEpsilon : move.label, move.acoustic,
             move.word);
    path.frames += move.label >= 0 ? 1 : 0;
    path.totals = path.totals.after(move, setup.settings.lm_weight);
    const Key& key = item.key;
    const auto [place, is_new] = items.try_emplace(
        {key.state, key.history, key.hot, key.last, hypothesis_of(path, setup).text}, item);
    if (!is_new && path.totals.score <= place->second.path.totals.score) return;
    place->second = item;
    if (improved != nullptr) improved->push_back(item);
  }
};

template <class Walker>
std::vector<Item> survivors(const Walker& walker, const Setup& setup, Items items,
                            const Task& task) {
  std::vector<Item> pending;
  for (const auto& entry : items) pending.push_back(entry.second);
  double best = -kInfinity<double>;
  while (!pending.empty()) {
    Extender extend{setup, std::move(pending.back()), items, &pending};
    pending.pop_back();
    best = std::max(best, extend.from.rank());
    if (extend.from.rank() >= best - setup.settings.beam)
      walker.follow_epsilons(extend.from.key, extend);
    task.advance(1000);
  }
  for (auto& entry : items) {
    if (entry.second.rank() >= best - setup.settings.beam)
      pending.push_back(std::move(entry.second));
  }
  return pending;
}

}  // namespace

std::vector<Hypothesis> reference_hypotheses(const Setup& setup, const HotwordAutomaton* hotwords,
                                             std::span<const float> scores, std::int64_t classes,
                                             std::int64_t n, const Task& task) {
  Items finished;
  visit_walker(*setup.model, setup.settings, hotwords, [&](const auto& walker) {
    std::vector<Item> active = survivors(walker, setup, {{{}, {walker.start(), 0, {}}}}, task);
    for (std::int64_t first = 0; first < std::ssize(scores); first += classes) {
      std::vector<LiveLabel> live;
      for (Label label = 0; label < classes; ++label) {
        const float score = scores[first + label];
        if (label != setup.model->blank && score > kImpossible) live.push_back({score, label});
      }
      Items next;
      for (const Item& item : active) {
        Extender extend{setup, item, next};
        walker.emit(item.key, {&scores[first], live}, extend);
      }
      active = survivors(walker, setup, std::move(next), task);
    }
    for (const Item& item : active) {
      Extender extend{setup, item, finished};
      walker.finish(item.key, extend);
    }
  });
  std::vector<Hypothesis> hypotheses;
  for (const auto& entry : finished) hypotheses.push_back(hypothesis_of(entry.second.path, setup));
  sort_by_score(hypotheses);
  hypotheses.resize(std::min(n, std::ssize(hypotheses)));
  return hypotheses;
}

}  // namespace pathsum::detail::decode
