// From ordinary text to a chain: the ways in which each word could be said in the tokens.
//
// A word is looked up in the lexicon, or else spelled, with and without the punctuation round it.
// Failing that it is taken apart at its punctuation, accents that the tokens lack are dropped, and
// what still cannot be spelled becomes a wildcard: one token, and then anything.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "align/chain.h"
#include "align/transcript.h"
#include "core/task.h"
#include "pathsum/align.h"

namespace pathsum::detail::alignment {

/// A word's nodes are those from `first` up to `last`.
struct WordNodes {
  Node first;
  Node last;
  bool is_wildcard;
};

struct Reading {
  Chain chain;
  std::vector<WordNodes> words;
};

class Reader {
 public:
  Reader(Tokens tokens, AlignerOptions options, const Task& task);

  const Tokens& tokens() const { return tokens_; }
  const AlignerOptions& options() const { return options_; }
  /// The token that only parts words: the separator, or a word-start mark alone. Or `kNothing`.
  Label gap() const { return gap_; }

  Reading read(std::span<const WrittenLine> lines, const Task& task) const;

  mutable std::atomic<bool> has_warned_of_scores = false;

 private:
  using Spellings = std::vector<ChainBuilder::Spelling>;

  void add_line_break(ChainBuilder& chain, bool may_be_unmatched) const;
  /// These three say whether they added nothing but a wildcard.
  bool add_word(ChainBuilder& chain, const WrittenWord& word) const;
  bool add_chunk(ChainBuilder& chain, std::string_view text) const;
  bool add_parts(ChainBuilder& chain, std::u32string_view word) const;
  /// For a part without punctuation. An empty choice stands for a wildcard.
  std::vector<Spellings> steps_of(std::u32string_view part) const;

  Spellings look_up(std::u32string_view word) const;
  /// None or one.
  Spellings spell(std::u32string_view text, bool is_start = true) const;
  /// Each character as the nearest that the tokens have, if any, or else as `kUnspellable`.
  std::u32string within_tokens(std::u32string_view text) const;

  Tokens tokens_;
  AlignerOptions options_;
  Label gap_ = kNothing;
  /// False if the tokens are phones, which the letters of a word say nothing about.
  bool can_spell_ = true;
  std::unordered_multimap<std::string, Label> words_by_folded_form_;
};

}  // namespace pathsum::detail::alignment
