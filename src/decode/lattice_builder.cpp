#include "decode/lattice_builder.h"

#include "core/groups.h"
#include "fsa/draft.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kLattice = "the lattice";
constexpr std::int64_t kLeastBetweenPrunings = 256 << 10;
/// So that links and nodes are counted in an int32.
constexpr std::int64_t kLargestLattice = std::int64_t{8} << 30;

}  // namespace

LatticeBuilder::LatticeBuilder(Budget& budget, double beam, std::int64_t most_bytes)
    : nodes(budget, kLattice),
      links(budget, kLattice),
      beam_(beam),
      most_bytes_(std::min(most_bytes, kLargestLattice)),
      due_(std::min(kLeastBetweenPrunings, most_bytes)),
      costs_(budget, kLattice),
      numbers_(budget, kLattice) {}

void LatticeBuilder::find_costs(std::span<const std::int32_t> frontier, const Task& task) {
  costs_.clear();
  costs_.resize(nodes.size(), kUnreachable);
  numbers_.resize_uninitialised(nodes.size());
  for (const std::int32_t node : frontier) costs_[node] = 0;
  const auto relax = [&](const Link& link) {
    if (costs_[link.destination] == kUnreachable) return false;
    const Cost cost = add_costs(costs_[link.destination], cost_of(link.slack));
    if (cost >= costs_[link.source]) return false;
    costs_[link.source] = cost;
    numbers_[link.source] = link.destination;
    return true;
  };
  for (std::int64_t end = links.size(); end > 0;) {
    if (links[end - 1].label != kEpsilon) {
      relax(links[--end]);
      continue;
    }
    // A frame's epsilons are in no order.
    std::int64_t at = end;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (at = end; at > 0 && links[at - 1].label == kEpsilon; --at)
        has_changed |= relax(links[at - 1]);
      task.advance(end - at);
    }
    end = at;
  }
  task.advance(3 * links.size());
}

void LatticeBuilder::drop_beyond_beam(std::span<std::int32_t> frontier) {
  const Cost most = most_cost(beam_);
  numbers_.resize_uninitialised(nodes.size());
  std::int32_t kept = 0;
  for (std::int64_t node = 0; node < nodes.size(); ++node) {
    numbers_[node] = kept;
    if (costs_[node] <= most) nodes[kept++] = nodes[node];
  }
  std::int64_t kept_links = 0;
  for (Link link : links) {
    if (!link.is_within(most, costs_[link.destination])) continue;
    link.source = numbers_[link.source];
    link.destination = numbers_[link.destination];
    links[kept_links++] = link;
  }
  for (std::int64_t node = 0; node < nodes.size(); ++node) {
    if (costs_[node] <= most) costs_[numbers_[node]] = costs_[node];
  }
  nodes.resize(kept);
  costs_.resize(kept);
  links.resize(kept_links);
  for (std::int32_t& node : frontier) node = numbers_[node];
}

/// No beam can part links that tie, and an untrained model makes millions.
void LatticeBuilder::drop_ties(std::int32_t most_ways_in) {
  numbers_.clear();
  numbers_.resize(nodes.size(), 0);
  std::int64_t kept = 0;
  for (const Link link : links) {
    if (link.slack > 0 || link.label < 0 || ++numbers_[link.destination] <= most_ways_in) {
      links[kept++] = link;
    }
  }
  links.resize(kept);
}

void LatticeBuilder::prune(Buffer<std::int32_t>& frontier, const Task& task) {
  constexpr double kWidestToTighten = 16;
  constexpr double kNarrowest = 1e-3;
  constexpr std::int64_t kFewest = 8;
  for (std::int32_t most_ways_in = 4;; most_ways_in = std::max(most_ways_in / 2, 1)) {
    find_costs(frontier, task);
    drop_beyond_beam(frontier);
    if (2 * bytes() <= most_bytes_ || (beam_ <= kNarrowest && frontier.size() <= kFewest)) break;
    is_tightened_ = true;
    drop_ties(most_ways_in);
    // With few ways into each node, what is left is mostly the frontier's own paths.
    const bool is_nearly_a_tree = 8 * links.size() < 9 * nodes.size() || beam_ <= kNarrowest;
    if (is_nearly_a_tree && frontier.size() > kFewest) {
      frontier.resize(frontier.size() / 2);
    } else {
      beam_ = 0.8 * std::min(beam_, kWidestToTighten);
    }
  }
  next_state(4 * std::max(nodes.size(), links.size()), task);
  due_ =
      std::max(std::min(3 * bytes() + kLeastBetweenPrunings, most_bytes_), bytes() + bytes() / 8);
}

LatticeGraph LatticeBuilder::finish(const Task& task) && {
  auto last = task.buffer<std::int32_t>(kLattice, 1, static_cast<std::int32_t>(nodes.size() - 1));
  prune(last, task);
  find_costs(last, task);
  links.shrink_to_fit();
  const auto list = [&](auto add) {
    for (const Link& link : links) add(link.source, link);
  };
  Groups<Link> by_source(nodes.size(), list, kLattice, task);
  links = {};
  return {std::move(nodes).freeze(), std::move(by_source.items).freeze(),
          std::move(by_source.starts).freeze(), std::move(costs_).freeze(),
          std::move(numbers_).freeze()};
}

}  // namespace pathsum::detail::decode
