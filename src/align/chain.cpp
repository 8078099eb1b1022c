#include "align/chain.h"

#include <algorithm>
#include <limits>

#include "core/message.h"
#include "pathsum/error.h"

namespace pathsum::detail::alignment {
namespace {

std::vector<Label> columns_of(std::span<const Label> labels, Label blank) {
  std::vector<Label> columns = {blank};
  std::vector<bool> is_listed(std::max(std::ranges::max(labels), 0) + 1);
  for (const Label label : labels) {
    if (label < 0 || is_listed[label]) continue;
    is_listed[label] = true;
    columns.push_back(label);
  }
  return columns;
}

/// The least sum of `cost(from, to)` along a path to each node.
template <class Cost>
std::vector<std::int64_t> distances(const ChainView& chain, Cost cost) {
  std::vector<std::int64_t> least(chain.size, std::numeric_limits<std::int64_t>::max());
  least[0] = 0;
  for (Node node = 1; node < chain.size; ++node) {
    chain.for_each_way(node, [&](Way way) {
      least[node] = std::min(least[node], least[way.from] + cost(way.from, node));
    });
  }
  return least;
}

}  // namespace

Chain Chain::plain(std::span<const Label> ids, Label blank) {
  Chain chain{.labels = std::vector(ids.size() + 2, kNothing)};
  std::ranges::copy(ids, chain.labels.begin() + 1);
  chain.columns = columns_of(chain.labels, blank);
  return chain;
}

ChainView Chain::view() const {
  const auto size = static_cast<Node>(labels.size());
  if (first_ways.empty()) return {size, labels.data(), nullptr, nullptr, nullptr};
  return {size, labels.data(), first_ways.data(), ways.data(), depths.data()};
}

std::int64_t Chain::frames_needed() const {
  const ChainView chain = view();
  const auto frames = [&](Node from, Node to) { return chain.needs_blank(from, to) ? 2 : 1; };
  return distances(chain, frames).back() - 1;
}

void ChainBuilder::add_node(Label label, std::span<const Node> sources, float score) {
  constexpr std::size_t kMostWays = 1 << 28;
  if (chain_.ways.size() + sources.size() > kMostWays) {
    throw LimitError(message("Aligner.align: the text can be spelled in over ", kMostWays,
                             " steps; align it in parts, or use fewer pronunciations"));
  }
  chain_.labels.push_back(label);
  for (const Node source : sources) chain_.ways.push_back({source, score});
  chain_.first_ways.push_back(static_cast<std::int32_t>(chain_.ways.size()));
}

void ChainBuilder::add(std::span<const Spelling> choices) {
  std::vector<Node> ends;
  for (const auto& [labels, score] : choices) {
    if (labels.empty()) {
      ends.insert(ends.end(), ends_.begin(), ends_.end());
      continue;
    }
    add_node(labels[0], ends_, score);
    for (const Label label : std::span(labels).subspan(1)) {
      const Node before = size() - 1;
      add_node(label, {&before, 1}, 0);
    }
    ends.push_back(size() - 1);
  }
  ends_ = std::move(ends);
}

void ChainBuilder::add_optional(Label label) {
  const Spelling choices[] = {{}, {{label}}};
  add(choices);
}

Chain ChainBuilder::finish(Label blank) && {
  add_node(kNothing, ends_, 0);
  const std::vector<std::int64_t> depths = distances(chain_.view(), [](Node, Node) { return 1; });
  std::vector<DepthBounds>& bounds = chain_.depths;
  for (const std::int64_t wide : depths) {
    const auto depth = static_cast<std::int32_t>(wide);
    bounds.push_back({std::max(depth, bounds.empty() ? 0 : bounds.back().most_up_to_here), depth});
  }
  for (Node node = size() - 2; node >= 0; --node) {
    bounds[node].least_from_here =
        std::min(bounds[node].least_from_here, bounds[node + 1].least_from_here);
  }
  chain_.columns = columns_of(chain_.labels, blank);
  return std::move(chain_);
}

}  // namespace pathsum::detail::alignment
