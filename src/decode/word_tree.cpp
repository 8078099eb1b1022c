#include "decode/word_tree.h"

#include "fsa/draft.h"
#include "fsa/sorting.h"

namespace pathsum::detail::decode {

WordTree::WordTree(std::span<Entry> entries, std::span<const Symbol> symbols,
                   const AlphabetView& alphabet, const Task& task)
    : nodes_(1), symbols_(1), bits_suffice_(alphabet.marks.size() <= 64) {
  using Node = WordTreeView::Node;
  constexpr std::int32_t kRoot = WordTreeView::kRoot;
  constexpr const char* kTree = "the tree of words";
  const auto spelling = [&](const Entry& entry) {
    return symbols.subspan(entry.first_symbol, entry.length);
  };
  stoppable_sort(entries, task, [&](const Entry& a, const Entry& b) {
    const auto [in_a, in_b] = std::ranges::mismatch(spelling(a), spelling(b));
    if (in_a == spelling(a).end())
      return std::tie(a.length, a.first_symbol) < std::tie(b.length, b.first_symbol);
    return in_b != spelling(b).end() && *in_a < *in_b;
  });

  // Breadth first, so that a node's children are side by side.
  struct Below {
    std::span<const Entry> entries;
    std::int32_t depth;
    std::int32_t parent;
  };
  auto pending = task.buffer<Below>(kTree, 1, {entries, 0, kRoot});
  for (std::int32_t index = 0; index < pending.size(); ++index) {
    const Below below = pending[index];
    Node node = nodes_[index];
    node.first_child = static_cast<std::int32_t>(nodes_.size());
    node.first_ending = static_cast<std::int32_t>(endings_.size());
    node.best_below = kImpossible;
    for (const Entry& entry : below.entries)
      node.best_below = std::max(node.best_below, entry.guess);
    for (auto first = below.entries.begin(); first != below.entries.end();) {
      if (first->length == below.depth) {
        endings_.push_back(first++->ending);
        ++node.ending_count;
        continue;
      }
      const Symbol symbol = spelling(*first)[below.depth];
      const auto last = std::find_if(first, below.entries.end(), [&](const Entry& entry) {
        return spelling(entry)[below.depth] != symbol;
      });
      next_state(pending.size() * 2, task);
      task.budget().take(sizeof(Node) + sizeof(Symbol), kTree);
      pending.push_back({{std::exchange(first, last), last}, below.depth + 1, index});
      nodes_.push_back({.letters = node.letters + (alphabet.is_mark(symbol) ? 0 : 1)});
      symbols_.push_back(symbol);
      node.child_bits |= std::uint64_t{1} << (symbol & 63);
      ++node.child_count;
    }
    // "dogs'" is "dogs" and a mark, even if the tree goes on to "dogs'll".
    if (index != kRoot && node.ending_count == 0 && alphabet.is_mark(symbols_[index])) {
      const Node& parent = nodes_[below.parent];
      node.first_ending = parent.first_ending;
      node.ending_count = parent.ending_count;
      if (parent.ending_count > 0) node.best_below = parent.best_below;
    }
    nodes_[index] = node;
    task.advance(20 + 4 * std::ssize(below.entries));
  }
  nodes_.shrink_to_fit();
}

bool has_word(const WordTreeView& tree, std::span<const Symbol> symbols) {
  std::int32_t node = WordTreeView::kRoot;
  for (const Symbol symbol : symbols) {
    node = tree.child(tree[node], symbol);
    if (node == WordTreeView::kAbsent) return false;
  }
  return tree[node].ending_count > 0;
}

}  // namespace pathsum::detail::decode
