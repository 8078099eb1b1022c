// Splitting a word into tokens: letters, or word pieces as SentencePiece would choose them.
//
// Text and tokens are compared with their accents taken apart, so either may have either form. A
// unigram model's split is the best-scoring one (Kudo 2018); a BPE model's merges neighbours in
// the order of their ranks. Without scores, it is the split into the fewest tokens.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pathsum/symbols.h"

namespace pathsum::detail {

enum class TokenKind : std::uint8_t { text, byte, separator, special };

class Speller {
 public:
  Speller(const Symbols& symbols, std::span<const TokenKind> kinds, std::span<const float> scores);

  /// Appends the word's tokens. If it cannot be spelled, it appends none and returns false.
  /// The rest of a word, unlike its start, takes no word-start mark.
  bool spell(std::string_view word, std::vector<Label>& ids, bool is_start = true) const;
  /// A character at fault in a word that cannot be spelled.
  std::string obstacle_in(std::string_view word) const;

 private:
  static constexpr Label kNone = -1;
  static constexpr std::int32_t kRoot = 0;

  void add_token(const std::u32string& characters, Label id);
  void note_case(const std::u32string& character);
  /// The node of the tree of tokens that the parts lead to from `node`, or kNone.
  std::int32_t walk(std::int32_t node, std::u32string_view parts) const;

  /// These take composed text, and return nothing if they fail.
  std::optional<std::vector<Label>> split(std::u32string_view text, bool may_use_bytes) const;
  std::optional<std::vector<Label>> best_split(std::u32string_view text, bool may_use_bytes) const;
  /// Where each run of characters ends once no more can be merged.
  std::vector<std::size_t> merged_ends(std::u32string_view text) const;
  /// With each character that the tokens have only in another case put into that case.
  std::u32string recased(std::u32string_view text) const;

  std::unordered_map<std::uint64_t, std::int32_t> children_;  ///< by node and part
  std::vector<Label> token_at_ = {kNone};
  std::vector<float> scores_;
  /// SentencePiece's, so that sums round, and ties fall, as they do there.
  float byte_cost_ = 0;
  std::array<Label, 256> byte_tokens_{};
  /// The tokens of one character, by their case-folded forms.
  std::unordered_map<std::u32string, std::u32string> cased_;
  bool has_both_cases_ = false;
  bool has_bytes_ = false;
  bool has_word_starts_ = false;
  bool has_ranks_ = false;
};

}  // namespace pathsum::detail
