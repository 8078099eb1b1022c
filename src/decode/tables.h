// What a walker reads, as flat arrays that something else owns, on the host or on a GPU.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "decode/moves.h"
#include "fsa/graph.h"
#include "lang/ngram_view.h"

namespace pathsum::detail::decode {

/// Whether a word ends before a token.
enum class Break : std::uint8_t { never, maybe, always };

struct TokenMeaning {
  std::int32_t first_symbol = 0;
  std::int32_t symbol_count = 0;
  Break before = Break::never;
  /// A special token, which changes nothing.
  bool is_silent = false;
};

/// See alphabet.h.
struct AlphabetView {
  std::span<const TokenMeaning> meanings;
  std::span<const Symbol> symbols;
  std::span<const std::uint8_t> marks;
  /// Whether the tokens show where words break: by a separator, or as word pieces do.
  bool shows_breaks = false;

  PATHSUM_INLINE bool is_mark(Symbol symbol) const { return marks[symbol] != 0; }
  PATHSUM_INLINE const TokenMeaning& operator[](Label token) const { return meanings[token]; }
  PATHSUM_INLINE std::span<const Symbol> symbols_of(const TokenMeaning& token) const {
    return symbols.subspan(token.first_symbol, token.symbol_count);
  }
};

/// One word that may end at a node.
struct Ending {
  Word word;
  WordId lm_word;  ///< kNoWord if the model has neither it nor `<unk>`
  float pronunciation_score;
};

/// The words of a vocabulary, as a tree of their symbols.
struct WordTreeView {
  static constexpr std::int32_t kRoot = 0;
  static constexpr std::int32_t kAbsent = -1;

  struct Node {
    std::uint64_t child_bits = 0;  ///< each child's symbol, modulo 64
    std::int32_t first_child = 0;
    std::int32_t child_count = 0;
    std::int32_t first_ending = 0;
    std::int32_t ending_count = 0;
    std::int32_t letters = 0;  ///< the symbols that lead here, but for punctuation
    float best_below = 0;      ///< the best score without a history of a word here or further on
  };

  std::span<const Node> nodes;
  std::span<const Symbol> symbols;  ///< the one that leads to each node
  std::span<const Ending> endings;
  bool bits_suffice = true;

  PATHSUM_INLINE const Node& operator[](std::int32_t node) const { return nodes[node]; }
  PATHSUM_INLINE std::span<const Ending> endings_of(const Node& node) const {
    return endings.subspan(node.first_ending, node.ending_count);
  }

  PATHSUM_INLINE std::int32_t child(const Node& node, Symbol symbol) const {
    const std::uint64_t bit = std::uint64_t{1} << (symbol & 63);
    if ((node.child_bits & bit) == 0) return kAbsent;
    if (bits_suffice) return node.first_child + count_bits(node.child_bits & (bit - 1));
    std::int32_t first = node.first_child;
    for (std::int32_t count = node.child_count; count > 1; count -= count / 2) {
      if (symbols[first + count / 2] <= symbol) first += count / 2;
    }
    return symbols[first] == symbol ? first : kAbsent;
  }

 private:
  PATHSUM_INLINE static int count_bits(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
    return __popcll(bits);
#else
    return std::popcount(bits);
#endif
  }
};

enum class Mode : std::uint8_t {
  tokens,   ///< any tokens, perhaps with a model of them
  spelled,  ///< a model's words, spelled in the tokens
  lexicon,
  graph,
};

struct Tables {
  Mode mode = Mode::tokens;
  Label blank = 0;
  /// Empty for a graph that was given no tokens.
  AlphabetView alphabet;
  WordTreeView tree;

  /// Null arrays if there is no model.
  NgramView lm;
  bool has_token_lm = false;
  /// For each token if the model is of tokens, or for each word id of a lexicon or a graph.
  std::span<const WordId> lm_words;
  /// `<unk>`, if the model gives that any probability, or else kNoWord.
  WordId unknown_word = kNoWord;
  /// Its score without a history, or else the rarest word's.
  float unknown_guess = 0;

  Graph graph;
  /// Whether the graph reads tokens, so that the search adds CTC's blanks and repeats.
  bool adds_ctc = false;
  /// A bit for each state of the graph that has an epsilon. Empty if none has.
  std::span<const std::uint32_t> epsilon_bits;

  PATHSUM_INLINE bool has_lm() const { return lm.entries != nullptr; }
  PATHSUM_INLINE bool has_tree() const { return mode == Mode::spelled || mode == Mode::lexicon; }
  PATHSUM_INLINE bool has_epsilons() const { return !epsilon_bits.empty(); }

  /// Replaces each array, which is given as a span, by what `move` makes of it.
  template <class MoveArray>
  void move_arrays(MoveArray move) {
    const auto move_all = [&](auto&... spans) { ((spans = move(spans)), ...); };
    move_all(alphabet.meanings, alphabet.symbols, alphabet.marks, tree.nodes, tree.symbols,
             tree.endings, lm_words, epsilon_bits);
    const auto move_from = [&]<class T>(const T*& first, std::int64_t count) {
      if (first != nullptr) first = move(std::span(first, count)).data();
    };
    move_from(lm.histories, lm.num_states + std::int64_t{1});
    move_from(lm.entries, lm.num_entries);
    move_from(lm.guides, lm.num_entries / NgramGuides::kEntriesPerGuide);
    move_from(lm.places, lm.num_words);
    move_from(graph.arcs, graph.num_arcs);
    move_from(graph.outputs, graph.num_arcs);
    move_from(graph.offsets, graph.num_states + std::int64_t{1});
  }
};

/// What a walker adds to its tables' scores. `DecoderOptions` explains them.
struct Weights {
  double lm_weight;
  double word_score;
  double unknown_score;
  double unknown_letter_score;

  PATHSUM_INLINE bool is_open() const { return unknown_score > -kInfinity<double>; }
};

}  // namespace pathsum::detail::decode
