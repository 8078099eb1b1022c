#include "fsa/tropical_cycles.h"

#include "fsa/semiring.h"

namespace pathsum::detail {

TropicalCycles::TropicalCycles(const Task& task) : task_(task), nodes_(task.budget(), kCycleSums) {}

State TropicalCycles::solve(Links& links, std::span<double> scores) {
  std::optional<Gain> gain = find_gain(links, scores);
  if (gain && gain->amount < kMostDoubt) {
    // Scores such as -0.1, -0.2 and 0.3 add up to a little more than 0 once they are rounded.
    for (Link& link : links.all) link.score -= 2 * links.doubt(link.score);
    gain = find_gain(links, scores);
  }
  if (gain) return gain->state;
  for (State state = 0; state < links.size(); ++state) scores[state] = nodes_[state].score;
  return kNoState;
}

std::optional<TropicalCycles::Gain> TropicalCycles::find_gain(const Links& links,
                                                              std::span<const double> entering) {
  const bool could_hide = std::ranges::any_of(entering, is_huge_score) ||
                          std::ranges::any_of(links.all, is_huge_score, &Link::score);
  // Added to a score such as 1e30 or -1e30, a gain would be lost to rounding. So start from zeros,
  // and leave out more of the highest links each time.
  for (double ceiling = kInfinity<double>; could_hide && ceiling > 0;) {
    double highest = 0;
    for (const Link& link : links.all) {
      if (link.score <= ceiling) highest = std::max(highest, link.score);
    }
    if (highest == 0) break;
    const auto zeros = task_.buffer<double>(kCycleSums, links.size());
    if (auto gain = relax(links, zeros, ceiling)) return gain;
    ceiling = is_huge_score(highest) ? highest / 1e4 : 0;
  }
  return relax(links, entering, kInfinity<double>);
}

std::optional<TropicalCycles::Gain> TropicalCycles::relax(const Links& links,
                                                          std::span<const double> entering,
                                                          double ceiling) {
  constexpr double kNoise = 0x1p-50;
  const State root = links.size();
  nodes_.clear();
  nodes_.reserve(std::int64_t{root} + 1);
  for (const double score : entering) nodes_.push_back({.score = score});
  nodes_.push_back({.score = 0, .depth = 0, .next = root, .previous = root});
  first_queued_ = kNoState;
  for (const State state : links.flow_order) {
    if (entering[state] != kNoPath) attach(state, root);
  }
  while (first_queued_ != kNoState) {
    const State state = first_queued_;
    Node& node = nodes_[state];
    first_queued_ = node.next_queued;
    node.is_queued = false;
    if (node.depth == kDetached) continue;
    for (const Link& link : links.of(state)) {
      Node& other = nodes_[link.other];
      const double score = node.score + link.score;
      if (score < other.score || link.score > ceiling) continue;
      // A detached state must come back even if rounding has swallowed its improvement.
      if (other.depth != kDetached) {
        if (score - other.score <= kNoise * std::abs(score)) continue;
        if (detach(link.other, state)) return Gain{link.other, score - other.score};
      }
      other.score = score;
      other.parent = state;
      attach(link.other, state);
    }
    task_.advance(10 * (1 + std::ssize(links.of(state))));
  }
  return std::nullopt;
}

void TropicalCycles::attach(State state, State parent) {
  Node& node = nodes_[state];
  node.depth = nodes_[parent].depth + 1;
  node.previous = parent;
  node.next = std::exchange(nodes_[parent].next, state);
  nodes_[node.next].previous = state;
  if (std::exchange(node.is_queued, true)) return;
  node.next_queued = kNoState;
  (first_queued_ == kNoState ? first_queued_ : nodes_[last_queued_].next_queued) = state;
  last_queued_ = state;
}

bool TropicalCycles::detach(State state, State sought) {
  const Node top = nodes_[state];
  do {
    if (state == sought) return true;
    nodes_[state].depth = kDetached;
    state = nodes_[state].next;
  } while (nodes_[state].depth > top.depth);
  nodes_[top.previous].next = state;
  nodes_[state].previous = top.previous;
  return false;
}

}  // namespace pathsum::detail
