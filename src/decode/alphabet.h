// What tokens mean to a vocabulary: the symbols that each adds to a word, and where words break.
//
// With a lexicon, a token is its own symbol. Without one the symbols are characters, so that any
// split of a word into pieces, in either letter case or Unicode form, is that word.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "decode/tables.h"
#include "pathsum/lexicon.h"
#include "pathsum/tokens.h"

namespace pathsum::detail::decode {

class Alphabet {
 public:
  Alphabet() = default;
  /// By characters. Without a way to tell words apart, `may_break_anywhere` lets any token start
  /// one.
  Alphabet(const Tokens& tokens, bool keeps_case, bool may_break_anywhere);
  explicit Alphabet(const Lexicon& lexicon);

  AlphabetView view() const { return {meanings_, symbols_, is_mark_, shows_breaks_}; }
  bool keeps_case() const { return keeps_case_; }
  /// The bytes that a token adds to a word's text.
  const std::string& text_of(Label token) const { return texts_[token]; }

  /// By characters: appends the word's symbols, or returns false if the tokens lack one.
  bool spell(std::string_view word, std::vector<Symbol>& symbols) const;
  /// Whether a word has a second spelling in its other case, which bytes cannot be brought to.
  bool has_cased_bytes() const { return has_bytes_ && !keeps_case_; }

 private:
  void read_tokens(const Tokens& tokens);
  std::u32string normalised(std::u32string_view text) const;
  Symbol add(char32_t character);

  std::vector<TokenMeaning> meanings_;
  std::vector<std::string> texts_;
  std::vector<Symbol> symbols_;
  std::vector<std::uint8_t> is_mark_;
  std::unordered_map<char32_t, Symbol> by_character_;
  bool keeps_case_ = false;
  bool has_bytes_ = false;
  bool shows_breaks_ = false;
};

}  // namespace pathsum::detail::decode
