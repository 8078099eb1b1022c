#include "lang/word_trees.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/hash_index.h"
#include "fsa/connect.h"

namespace pathsum::detail {
namespace {

constexpr const char* kSorted = "the sorted pronunciations";
constexpr const char* kTrees = "the trees of words";

/// Numbers distinct pairs of ids from 0.
class Pairs {
 public:
  Pairs(const Task& task, const char* what)
      : task_(task), index_(task.budget(), what), keys_(task.budget(), what) {}

  std::int32_t id_of(std::int32_t first, std::int32_t second) {
    const std::uint64_t key =
        std::uint64_t{static_cast<std::uint32_t>(first)} << 32 | static_cast<std::uint32_t>(second);
    const std::int32_t id = index_.find_or_add(hash_with(0, key), next_state(keys_.size(), task_),
                                               [&](std::int32_t old) { return keys_[old] == key; });
    if (id == keys_.size()) keys_.push_back(key);
    return id;
  }

 private:
  const Task& task_;
  HashIndex index_;
  Buffer<std::uint64_t> keys_;
};

/// The pronunciations, in the order of their tokens. Those that share a prefix are neighbours.
class SortedPronunciations {
 public:
  struct Step {
    Label token;
    std::int32_t ending;  ///< the same for equal tokens from here on
  };
  struct Entry {
    std::int64_t first_step;
    std::int64_t length;
    double score;
    Label word;
  };

  SortedPronunciations(const Lexicon& lexicon, const Task& task)
      : entries_(task.budget(), kSorted),
        steps_(task.budget(), kSorted),
        ranks_(task.budget(), kSorted, std::ssize(lexicon.pronunciations()), 0),
        word_ends_(task.budget(), kSorted, lexicon.words().size() + 1, 0) {
    const std::span<const Lexicon::Pronunciation> all = lexicon.pronunciations();
    auto order = task.buffer<std::int32_t>(kSorted, std::ssize(all));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::int32_t a, std::int32_t b) {
      task.advance(10);
      if (std::ranges::equal(all[a].tokens, all[b].tokens)) return a < b;
      return std::ranges::lexicographical_compare(all[a].tokens, all[b].tokens);
    });
    Pairs endings(task, kSorted);
    for (const std::int32_t index : order) {
      const auto& [word, tokens, probability] = all[index];
      ranks_[index] = static_cast<std::int32_t>(entries_.size());
      word_ends_[word] = std::max(word_ends_[word], index + 1);
      const std::int64_t first = steps_.size();
      entries_.push_back({first, std::ssize(tokens), std::log(probability), word});
      steps_.resize_uninitialised(first + std::ssize(tokens));
      std::int32_t ending = -1;
      for (std::int64_t at = std::ssize(tokens) - 1; at >= 0; --at) {
        ending = endings.id_of(tokens[at], ending);
        steps_[first + at] = {tokens[at], ending};
      }
      task.advance(20 * std::ssize(tokens));
    }
  }

  std::span<const std::int32_t> ranks_of(Label word) const {
    return {ranks_.data() + word_ends_[word - 1], ranks_.data() + word_ends_[word]};
  }
  const Entry& operator[](std::int32_t rank) const { return entries_[rank]; }
  /// Past the last token there is nothing.
  const Step* step(std::int32_t rank, std::int64_t depth) const {
    const Entry& entry = entries_[rank];
    return depth < entry.length ? &steps_[entry.first_step + depth] : nullptr;
  }

 private:
  Buffer<Entry> entries_;
  Buffer<Step> steps_;
  Buffer<std::int32_t> ranks_;
  Buffer<std::int32_t> word_ends_;
};

/// With a separator, each state of the grammar becomes two: one after a word, which backs off or
/// reads the separator, and the root of the tree, which reads any more separators. Backing off in
/// only one of them keeps each path of the grammar a single path.
class TreeBuilder {
 public:
  TreeBuilder(const Lexicon& lexicon, const Graph& grammar, std::span<const Label> words,
              const Task& task)
      : grammar_(grammar),
        words_(words),
        task_(task),
        separator_(lexicon.tokens().separator()),
        sorted_(lexicon, task),
        result_(task, true),
        entries_(task.budget(), kTrees, grammar.num_states, kNoState),
        leaves_(task.budget(), kTrees),
        pending_(task.budget(), kTrees),
        tails_(task, kTrees),
        tail_states_(task.budget(), kTrees) {}

  Draft build() && {
    if (separator_) add_openings();
    const State openings = states_;
    for (State state = 0; state < grammar_.final_state(); ++state) add_tree(state);
    for (Arc& arc : result_.arcs) {
      if (arc.destination >= kNoState) continue;
      arc.destination = entries_[deferred(arc.destination)] + (arc.source < openings ? 1 : 0);
    }
    result_.finish(states_, task_);
    return std::move(result_);
  }

 private:
  /// One pronunciation of one arc's word.
  struct Leaf {
    std::int32_t rank;
    State destination;  ///< in the grammar
    double score;
  };
  /// A state whose arcs are yet to be added.
  struct Node {
    std::int64_t first_leaf;
    std::int64_t end_leaf;
    std::int64_t depth;
    double score_so_far;
    bool is_tail;  ///< its one word has been output
  };

  /// Stands for a state of the grammar until all of them have their numbers. It is its own inverse.
  static State deferred(State state) { return -2 - state; }

  State new_state() { return std::exchange(states_, next_state(std::int64_t{states_} + 1, task_)); }

  bool is_arc(std::int64_t arc, Label word) const {
    return words_[arc] == word && grammar_.arcs[arc].score != kImpossible;
  }

  /// The first word needs no separator, so the start and what it backs off to lead to their roots.
  void add_openings() {
    auto opened = task_.buffer<State>(kTrees, 1, 0);
    auto numbers = task_.buffer<State>(kTrees, grammar_.num_states, kNoState);
    numbers[0] = new_state();
    for (State opening = 0; opening < opened.size(); ++opening) {
      const State state = opened[opening];
      result_.add({opening, deferred(state), kEpsilon, 0}, kEpsilon);
      for (std::int64_t arc = grammar_.begin(state); arc < grammar_.end(state); ++arc) {
        if (!is_arc(arc, kEpsilon)) continue;
        const State next = grammar_.arcs[arc].destination;
        if (numbers[next] == kNoState) {
          numbers[next] = new_state();
          opened.push_back(next);
        }
        result_.add({opening, numbers[next], kEpsilon, grammar_.arcs[arc].score}, kEpsilon);
      }
      task_.advance(10 + grammar_.end(state) - grammar_.begin(state));
    }
  }

  void add_tree(State state) {
    State source = entries_[state] = new_state();
    leaves_.clear();
    for (std::int64_t index = grammar_.begin(state); index < grammar_.end(state); ++index) {
      const Arc& arc = grammar_.arcs[index];
      if (is_arc(index, kEpsilon)) {
        result_.add({source, deferred(arc.destination), kEpsilon, arc.score}, kEpsilon);
      } else if (words_[index] > 0) {
        add_leaves(words_[index], arc);
      }
    }
    add_finals(state, source);
    if (separator_) {
      const State root = new_state();
      result_.add({source, root, *separator_, 0}, kEpsilon);
      result_.add({root, root, *separator_, 0}, kEpsilon);
      add_finals(state, root);
      source = root;
    }
    std::ranges::sort(leaves_, {}, [](const Leaf& leaf) {
      return std::uint64_t{static_cast<std::uint32_t>(leaf.rank)} << 32 |
             static_cast<std::uint32_t>(leaf.destination);
    });
    // States are numbered as they join the queue, so their arcs come in order.
    pending_.clear();
    pending_.push_back({0, leaves_.size(), 0, 0, false});
    for (std::int64_t at = 0; at < pending_.size(); ++at, ++source) {
      const Node node = pending_[at];
      if (node.is_tail) {
        const Label token = sorted_.step(leaves_[node.first_leaf].rank, node.depth)->token;
        result_.add({source, tail(node.first_leaf, node.depth + 1), token, 0}, kEpsilon);
      } else {
        add_branches(source, node);
      }
      task_.advance(50 + 10 * (node.end_leaf - node.first_leaf));
    }
  }

  void add_leaves(Label word, const Arc& arc) {
    for (const std::int32_t rank : sorted_.ranks_of(word)) {
      const double score = arc.score + sorted_[rank].score;
      if (std::isfinite(score)) leaves_.push_back({rank, arc.destination, score});
    }
  }

  void add_finals(State state, State source) {
    for (std::int64_t arc = grammar_.begin(state); arc < grammar_.end(state); ++arc) {
      if (is_arc(arc, kFinal)) result_.add_final(source, grammar_.arcs[arc].score);
    }
  }

  void add_branches(State source, const Node& node) {
    for (std::int64_t first = node.first_leaf, end = 0; first < node.end_leaf; first = end) {
      const Leaf& leaf = leaves_[first];
      const auto* step = sorted_.step(leaf.rank, node.depth);
      double best = leaf.score;
      // Words that end here sort first, so every leaf after one with a token has a token too.
      for (end = first + 1; step != nullptr && end < node.end_leaf; ++end) {
        if (sorted_.step(leaves_[end].rank, node.depth)->token != step->token) break;
        best = std::max(best, leaves_[end].score);
      }
      const Label token = step == nullptr ? kEpsilon : step->token;
      const auto score = static_cast<float>(best - node.score_so_far);
      if (end == first + 1) {
        result_.add({source, tail(first, node.depth + 1), token, score}, sorted_[leaf.rank].word);
      } else {
        pending_.push_back({first, end, node.depth + 1, best, false});
        result_.add({source, new_state(), token, score}, kEpsilon);
      }
    }
  }

  /// The state that reads the rest of a leaf's tokens, and then goes on from its destination.
  State tail(std::int64_t leaf, std::int64_t depth) {
    const State destination = leaves_[leaf].destination;
    const auto* step = sorted_.step(leaves_[leaf].rank, depth);
    if (step == nullptr) return deferred(destination);
    const std::int32_t id = tails_.id_of(step->ending, destination);
    if (id == tail_states_.size()) {
      tail_states_.push_back(new_state());
      pending_.push_back({leaf, leaf + 1, depth, 0, true});
    }
    return tail_states_[id];
  }

  const Graph& grammar_;
  std::span<const Label> words_;
  const Task& task_;
  std::optional<Label> separator_;
  SortedPronunciations sorted_;
  Draft result_;
  State states_ = 0;
  Buffer<State> entries_;  ///< the first state made of each of the grammar's
  Buffer<Leaf> leaves_;
  Buffer<Node> pending_;
  Pairs tails_;
  Buffer<State> tail_states_;
};

}  // namespace

Draft word_trees(const Lexicon& lexicon, const Graph& grammar, std::span<const Label> words,
                 const Task& task) {
  if (grammar.num_states < 2) return {task, true};
  Draft trees = TreeBuilder(lexicon, grammar, words, task).build();
  trim(trees, task);
  return trees;
}

}  // namespace pathsum::detail
