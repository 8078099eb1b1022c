// `Lattice`.
#include "decode/lattice.h"

#include "decode/access.h"
#include "fsa/operation.h"

namespace pathsum {
namespace detail::decode {

Fsa lattice_as_fsa(const LatticeState& lattice, const Task& task) {
  const LatticeGraph& graph = lattice.graph;
  const Setup& setup = *lattice.setup;
  const Model& model = *setup.model;
  Draft draft(task, true);
  draft.reserve(std::ssize(graph.links.items) + 1);
  // The lattice's last node stays, since a final arc cannot say the last word.
  for (const Link& link : graph.links.items) {
    Label output = link.word >= 0 ? link.word : kEpsilon;
    if (setup.spells_words())
      output = graph.starts_token(link, model.blank) ? link.label : kEpsilon;
    draft.add({link.source, link.destination, link.label == kFinal ? kEpsilon : link.label,
               static_cast<float>(link.score(setup.settings.lm_weight))},
              output);
    task.advance(5);
  }
  draft.add_final(graph.final_node(), 0);
  draft.finish(graph.final_node() + 1, task);
  const Symbols tokens = model.parts.tokens ? model.parts.tokens->symbols() : Symbols();
  return to_fsa(std::move(draft), tokens, setup.spells_words() ? tokens : model.words());
}

}  // namespace detail::decode

using namespace detail;
using namespace detail::decode;

std::int64_t Lattice::num_frames() const { return state_->graph.frames(); }
std::int64_t Lattice::num_arcs() const { return std::ssize(state_->graph.links.items); }

std::vector<Hypothesis> Lattice::nbest(std::int64_t n, const Context& context) const {
  const Call call("Lattice.nbest", context);
  check_nbest(call, "n", n);
  return run_task(call, 0, [&](const Task& task) { return best_hypotheses(*state_, n, task); });
}

Lattice Lattice::rescore(const NgramLm& lm, std::optional<double> lm_weight,
                         const Context& context) const {
  const Call call("Lattice.rescore", context);
  return run_task(call, 100 * static_cast<double>(num_arcs()), [&](const Task& task) {
    const Setup& old = *state_->setup;
    LatticeState state = *state_;
    state.setup = std::make_shared<const Setup>(old.model->with_lm(lm, task),
                                                old.settings.with({.lm_weight = lm_weight}, call));
    // A graph's links keep their boosts.
    const auto hotwords = old.model->mode == Mode::graph || !Access::list_of(state.hotwords)
                              ? nullptr
                              : std::make_unique<HotwordAutomaton>(
                                    Access::list_of(state.hotwords)->hotwords, *state.setup, task);
    state.graph = rescored(state_->graph, *state.setup, hotwords.get(), task);
    return Access::lattice_of(std::move(state));
  });
}

Fsa Lattice::to_fsa(const Context& context) const {
  return run_task(Call("Lattice.to_fsa", context), 0,
                  [&](const Task& task) { return lattice_as_fsa(*state_, task); });
}

}  // namespace pathsum
