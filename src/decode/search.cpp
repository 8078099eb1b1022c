#include "decode/search.h"

#include "decode/beam_search.h"
#include "decode/walkers.h"

namespace pathsum::detail::decode {

Search::Search(const Setup& setup, bool is_greedy, bool keeps_lattice, const Task& task)
    : blank_(setup.model->blank),
      lm_weight_(setup.settings.lm_weight),
      beam_(setup.settings.beam),
      max_active_(std::min(setup.settings.max_active, kMostCandidates)),
      share_(task.call().context().memory_limit / 4),
      active_(task.budget(), kWhat),
      traceback_(task.budget()) {
  if (keeps_lattice) lattice_.emplace(task.budget(), setup.settings.lattice_beam, share_);
  if (is_greedy) beam_ = std::min(beam_, lattice_ ? lattice_->beam() : 0);
}

void Search::fail_for_positive_cycle(const Task& task) {
  task.fail(
      "the graph has a cycle of epsilons whose score is positive, with word_score and any "
      "hotwords, so no path is the best; lower its scores");
}

void Search::sort_active() {
  std::ranges::sort(active_, {},
                    [](const Token& token) { return std::pair(-token.rank(), token.node); });
}

Path Search::path_of(const Token& token, const Totals& totals, bool is_complete) const {
  Path path = traceback_.path_to(token.trace);
  path.totals = totals;
  path.frames = frames_;
  path.is_complete = is_complete;
  return path;
}

void Search::keep_best(std::int64_t count) {
  if (count >= active_.size()) return;
  sort_active();
  active_.resize_uninitialised(count);
  is_tightened_ = true;
}

/// Paths that never merge hold ever more steps, until only the better half of them may stay.
void Search::collect_paths() {
  traceback_.collect(active_);
  while (4 * traceback_.bytes() > share_ && active_.size() > 1) {
    keep_best(active_.size() / 2);
    traceback_.collect(active_);
  }
}

void Search::prune_lattice(const Task& task) {
  sort_active();
  auto frontier = task.buffer<std::int32_t>(kWhat, active_.size());
  std::ranges::transform(active_, frontier.begin(), &Token::node);
  lattice_.value().prune(frontier, task);
  active_.resize_uninitialised(frontier.size());
  for (std::int64_t at = 0; at < active_.size(); ++at) active_[at].node = frontier[at];
}

Pruning Search::pruning() const {
  return {beam_, lattice_ ? lattice_->beam() : 0, static_cast<std::int32_t>(max_active_),
          lattice_.has_value()};
}

void Search::list_runners(std::span<Runner> runners) const {
  for (std::int32_t at = 0; at < active_.size(); ++at)
    runners[at] = {active_[at].key, active_[at].totals.score, active_[at].ahead, at};
  std::ranges::sort(runners, {}, [&](const Runner& runner) { return active_[runner.node].node; });
}

/// The leg's runners as tokens, each with the best way to its node added to the traceback.
Buffer<Search::Token> Search::trace(const Leg& leg, const Task& task) {
  constexpr std::int32_t kNoLink = -1;
  struct Way {
    double acoustic = 0;
    double lm = 0;
    std::int32_t trace = Traceback::kSettled;
    std::int32_t link = kNoLink;  ///< its last one, until the rest is known
  };
  const std::int64_t old_nodes = active_.size();
  auto ways = task.buffer<Way>(kWhat, old_nodes + std::ssize(leg.new_nodes));
  for (std::int64_t at = 0; at < old_nodes; ++at)
    ways[at] = {active_[at].totals.acoustic, active_[at].totals.lm, active_[at].trace};
  for (auto at = static_cast<std::int32_t>(leg.links.size()); at-- > 0;) {
    if (leg.links[at].slack == 0) ways[leg.links[at].destination].link = at;
  }

  auto tokens = task.buffer<Token>(kWhat);
  auto untraced = task.buffer<std::int32_t>(kWhat);
  for (const Runner& runner : leg.runners) {
    for (std::int32_t at = ways[runner.node].link; at != kNoLink;
         at = ways[leg.links[at].source].link) {
      if (untraced.size() == ways.size()) fail_for_positive_cycle(task);
      untraced.push_back(at);
    }
    for (; !untraced.empty(); untraced.pop_back()) {
      const Link& link = leg.links[untraced.back()];
      const Way& before = ways[link.source];
      const std::int32_t frame = leg.new_nodes[link.destination - old_nodes].frames - 1;
      ways[link.destination] = {
          before.acoustic + link.acoustic, before.lm + link.lm,
          traceback_.extend(before.trace, frame, link.label == blank_ ? kEpsilon : link.label,
                            link.acoustic, link.word)};
    }
    const Way& way = ways[runner.node];
    tokens.push_back({.key = runner.key,
                      .totals = {runner.score, way.acoustic, way.lm},
                      .ahead = runner.ahead,
                      .trace = way.trace,
                      .node = runner.node});
  }
  task.advance(20 * std::ssize(leg.links));
  return tokens;
}

void Search::absorb(const Leg& leg, const Task& task) {
  if (leg.frames == 0) return;
  Buffer<Token> tokens = trace(leg, task);
  if (lattice_) {
    const std::int64_t shift = lattice_->nodes.size() - active_.size();
    const auto renumber = [&](std::int32_t& node) {
      node = node < active_.size() ? active_[node].node : static_cast<std::int32_t>(node + shift);
    };
    lattice_->nodes.append(leg.new_nodes);
    lattice_->links.append(leg.links);
    for (Link& link : std::span(lattice_->links).last(leg.links.size())) {
      renumber(link.source);
      renumber(link.destination);
    }
    for (Token& token : tokens) renumber(token.node);
  }
  active_ = std::move(tokens);
  sort_active();
  are_all_in_blank_ =
      std::ranges::all_of(active_, [&](const Token& token) { return token.key.last == blank_; });
  frames_ += leg.frames;
  is_tightened_ |= leg.is_tightened;
  has_passed_over_ |= leg.has_passed_over;
  tidy(task);
}

std::unique_ptr<Search> make_search(const Setup& setup, const HotwordAutomaton* hotwords,
                                    bool keeps_lattice, const Task& task) {
  return visit_walker(*setup.model, setup.settings, hotwords,
                      [&]<class Walker>(const Walker& walker) -> std::unique_ptr<Search> {
                        return std::make_unique<BeamSearch<Walker>>(walker, setup, keeps_lattice,
                                                                    task);
                      });
}

}  // namespace pathsum::detail::decode
