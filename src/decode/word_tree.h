// The words of a vocabulary, as a tree of their symbols.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/task.h"
#include "decode/alphabet.h"
#include "decode/moves.h"
#include "lang/ngram_view.h"

namespace pathsum::detail::decode {

/// One word that may end at a node.
struct Ending {
  Word word;
  WordId lm_word;  ///< kNoWord if the model has neither it nor `<unk>`
  float pronunciation_score;
};

class WordTree {
 public:
  static constexpr std::int32_t kRoot = 0;
  static constexpr std::int32_t kAbsent = -1;

  struct Node {
    std::uint64_t child_bits = 0;  ///< each child's symbol, modulo 64
    std::int32_t first_child = 0;
    std::int32_t child_count = 0;
    std::int32_t first_ending = 0;
    std::int32_t ending_count = 0;
    std::int32_t letters = 0;  ///< the symbols that lead here, but for punctuation
    float best_below = 0;      ///< the highest `Entry::guess` here or further on
  };

  struct Entry {
    std::int64_t first_symbol;
    std::int32_t length;
    /// The word's score without a history.
    float guess;
    Ending ending;
  };

  /// Just a root.
  WordTree() : nodes_(1), symbols_(1) {}
  /// The entries index `symbols`, and are put in order.
  WordTree(std::span<Entry> entries, std::span<const Symbol> symbols, const Alphabet& alphabet,
           const Task& task);

  const Node& operator[](std::int32_t node) const { return nodes_[node]; }
  std::span<const Ending> endings_of(const Node& node) const {
    return std::span(endings_).subspan(node.first_ending, node.ending_count);
  }

  PATHSUM_INLINE std::int32_t child(const Node& node, Symbol symbol) const {
    const std::uint64_t bit = std::uint64_t{1} << (symbol & 63);
    if ((node.child_bits & bit) == 0) return kAbsent;
    if (bits_suffice_) return node.first_child + std::popcount(node.child_bits & (bit - 1));
    const auto children = std::span(symbols_).subspan(node.first_child, node.child_count);
    const auto found = std::ranges::lower_bound(children, symbol);
    if (found == children.end() || *found != symbol) return kAbsent;
    return node.first_child + static_cast<std::int32_t>(found - children.begin());
  }

  bool has_word(std::span<const Symbol> symbols) const;

 private:
  std::vector<Node> nodes_;
  std::vector<Symbol> symbols_;  ///< the one that leads to each node
  std::vector<Ending> endings_;
  bool bits_suffice_ = true;
};

}  // namespace pathsum::detail::decode
