// The best distinct word sequences of a lattice: A* over pairs of a prefix of words and a node,
// which determinizes only as much as it visits.
//
// The cost from each node to the end is exact, so from each pair that it takes up, the search can
// go straight on to the end, or to a pair that a better path has had. Every pair that it visits is
// therefore on the way to one of its results, even where all paths tie.
#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "core/text.h"
#include "decode/lattice.h"
#include "fsa/draft.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kBest = "the search for the best hypotheses";

/// By hashes, so that however a text is split into tokens, it is the same prefix.
struct Prefix {
  std::uint64_t words = 0;
  std::uint64_t unfinished = 0;
  std::array<char, 4> bytes = {};  ///< the start of a character, padded with zeros

  bool operator==(const Prefix&) const = default;

  bool is_in_word() const { return unfinished != 0 || bytes[0] != 0; }

  void add(char byte) {
    const auto bits = static_cast<unsigned char>(byte);
    if (bytes[0] == 0 && bits < 0x80) {
      unfinished = hash_with(unfinished, bits);
      return;
    }
    if ((bits & 0xc0) != 0x80) end_character();
    char* place = std::ranges::find(bytes, 0);
    *place = byte;
    const int size = std::clamp(std::countl_one(static_cast<unsigned char>(bytes[0])), 1, 4);
    if (place + 1 == bytes.data() + size) end_character();
  }

  /// Broken bytes all read the same, as they do in the text.
  void end_character() {
    for (std::string_view left(bytes.data(), std::ranges::find(bytes, 0)); !left.empty();) {
      unfinished = hash_with(unfinished, take_character(left).value_or(U'\ufffd'));
    }
    bytes = {};
  }
};

class BestPaths {
 public:
  BestPaths(const LatticeGraph& graph, const Setup& setup, const Task& task)
      : graph_(graph),
        setup_(setup),
        model_(*setup.model),
        task_(task),
        visits_(task.budget(), kBest, 1, {}),
        index_(task.budget(), kBest),
        heap_(task.budget(), kBest) {
    push_choices({0, 0, 0}, nullptr);
  }

  std::optional<Path> next() {
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::less());
      Choice choice = heap_.back();
      heap_.pop_back();
      while (visit(choice)) {
        choice.visit = static_cast<std::int32_t>(visits_.size() - 1);
        if (node_of(visits_.back()) == graph_.final_node()) return path_to(choice.visit);
        push_choices(choice, &choice.link);
      }
    }
    return std::nullopt;
  }

 private:
  struct Visit {
    Prefix prefix = {};
    std::int32_t previous = -1;
    std::int32_t link = -1;
  };

  /// A link to take after a visit, and the cost of the best whole path that does.
  struct Choice {
    Cost cost;
    std::int32_t visit;
    std::int32_t link;

    bool operator<(const Choice& other) const {
      return std::tie(other.cost, visit, other.link) < std::tie(cost, other.visit, link);
    }
  };

  std::int32_t node_of(const Visit& visit) const {
    return visit.link < 0 ? 0 : graph_.links.items[visit.link].destination;
  }

  /// If `straight_on` is given, it gets the best link, which is not pushed.
  void push_choices(const Choice from, std::int32_t* straight_on) {
    const std::span<const Cost> to_end = graph_.to_end.items;
    for (const Link& link : graph_.links_of(node_of(visits_[from.visit]))) {
      const Cost more =
          add_costs(to_end[link.destination], cost_of(link.slack)) - to_end[link.source];
      const auto index = static_cast<std::int32_t>(&link - graph_.links.items.data());
      if (more == 0 && straight_on != nullptr &&
          link.destination == graph_.onwards.items[link.source]) {
        *std::exchange(straight_on, nullptr) = index;
      } else {
        heap_.push_back({add_costs(from.cost, more), from.visit, index});
        std::ranges::push_heap(heap_, std::less());
      }
      task_.advance(30);
    }
  }

  Prefix extended(Prefix prefix, const Link& link) const {
    const bool ends_word = link.word != kNoEvent || (link.label == kFinal && prefix.is_in_word());
    if (ends_word) {
      prefix.end_character();
      prefix = {hash_with(prefix.words, link.word >= 0 ? link.word : prefix.unfinished), 0};
    }
    if (setup_.spells_words() && graph_.starts_token(link, model_.blank)) {
      for (const char byte : model_.spelling.text_of(link.label)) prefix.add(byte);
    }
    return prefix;
  }

  /// False if a better path has had that pair.
  bool visit(const Choice& choice) {
    const Link& link = graph_.links.items[choice.link];
    const Prefix prefix = extended(visits_[choice.visit].prefix, link);
    const State fresh = next_state(visits_.size(), task_);
    const auto is_same = [&](std::int32_t known) {
      return visits_[known].prefix == prefix && node_of(visits_[known]) == link.destination;
    };
    const std::uint64_t hash = hash_with(hash_with(prefix.words, link.destination),
                                         prefix.unfinished + bit_cast<std::uint32_t>(prefix.bytes));
    if (index_.find_or_add(hash, fresh, is_same) != fresh) return false;
    visits_.push_back({prefix, choice.visit, choice.link});
    return true;
  }

  Path path_to(std::int32_t end) const {
    auto backwards = task_.buffer<std::int32_t>(kBest);
    for (; end > 0; end = visits_[end].previous) backwards.push_back(visits_[end].link);
    Path path;
    for (; !backwards.empty(); backwards.pop_back()) {
      const Link& link = graph_.links.items[backwards.back()];
      path.add(graph_.nodes.items[link.source].frames,
               link.label == model_.blank ? kEpsilon : link.label, link.acoustic, link.word);
      path.totals = path.totals.after(link, setup_.settings.lm_weight);
    }
    path.frames = graph_.frames();
    path.is_complete = graph_.is_complete;
    return path;
  }

  const LatticeGraph& graph_;
  const Setup& setup_;
  const Model& model_;
  const Task& task_;
  Buffer<Visit> visits_;
  HashIndex index_;
  Buffer<Choice> heap_;
};

}  // namespace

std::vector<Path> best_paths(const LatticeGraph& graph, const Setup& setup, std::int64_t n,
                             const Task& task) {
  BestPaths search(graph, setup, task);
  std::vector<Path> paths;
  // Different prefixes can still read the same: a known word and an unknown one, or two ids of one.
  std::set<std::string> texts;
  while (std::ssize(paths) < n) {
    std::optional<Path> path = search.next();
    if (!path) break;
    if (texts.insert(hypothesis_of(*path, setup).text).second) paths.push_back(std::move(*path));
  }
  return paths;
}

std::vector<Hypothesis> best_hypotheses(const LatticeState& lattice, std::int64_t n,
                                        const Task& task) {
  const Setup& setup = *lattice.setup;
  const bool is_log = setup.settings.semiring == Semiring::log;
  constexpr std::int64_t kSpareCandidates = 15;
  const std::int64_t candidates =
      is_log && n < kMostStates ? std::max(2 * n, n + kSpareCandidates) : n;
  const std::vector<Path> paths = best_paths(lattice.graph, setup, candidates, task);
  const std::vector<double> sums =
      is_log ? sum_alignments(paths, lattice, task) : std::vector<double>();
  std::vector<Hypothesis> hypotheses;
  for (std::size_t at = 0; at < paths.size(); ++at) {
    Hypothesis& hypothesis = hypotheses.emplace_back(hypothesis_of(paths[at], setup));
    hypothesis.beam_tightened = lattice.graph.is_tightened;
    // A graph need not follow CTC, and a frame may have been passed over.
    if (!is_log || sums[at] < hypothesis.acoustic_score) continue;
    hypothesis.score += sums[at] - std::exchange(hypothesis.acoustic_score, sums[at]);
  }
  if (is_log || lattice.graph.is_complete) {
    sort_by_score(hypotheses);
  }
  hypotheses.resize(std::min(n, std::ssize(hypotheses)));
  return hypotheses;
}

}  // namespace pathsum::detail::decode
