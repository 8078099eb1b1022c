#include "decode/alphabet.h"

#include <algorithm>
#include <array>

#include "lang/token_names.h"
#include "lang/token_table.h"
#include "lang/unicode.h"

namespace pathsum::detail::decode {
namespace {

/// A byte that is only part of a character stands past the end of Unicode.
char32_t as_character(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return value < 0x80 ? value : 0x110000 + value;
}

}  // namespace

void Alphabet::read_tokens(const Tokens& tokens) {
  const TokenTable& table = TokenTable::of(tokens);
  for (const auto& [id, symbol] : table.symbols.entries()) {
    TokenMeaning& meaning = meanings_.emplace_back();
    std::string& text = texts_.emplace_back();
    const TokenKind kind = table.kinds[id];
    meaning.is_silent = kind == TokenKind::special;
    has_bytes_ |= kind == TokenKind::byte;
    if (kind == TokenKind::byte) text.assign(1, static_cast<char>(byte_of(symbol).value()));
    if (kind == TokenKind::text) text = symbol;
    for (const std::string_view mark : {kWordStart, std::string_view(" ")}) {
      if (!text.starts_with(mark)) continue;
      text.erase(0, mark.size());
      meaning.before = Break::always;
    }
    if (kind == TokenKind::separator) meaning.before = Break::always;
    shows_breaks_ |= meaning.before == Break::always;
  }
}

Alphabet::Alphabet(const Tokens& tokens, bool keeps_case, bool may_break_anywhere)
    : keeps_case_(keeps_case) {
  read_tokens(tokens);
  const TokenTable& table = TokenTable::of(tokens);
  for (std::size_t id = 0; id < meanings_.size(); ++id) {
    TokenMeaning& meaning = meanings_[id];
    const std::string& text = texts_[id];
    if (may_break_anywhere && !shows_breaks_) meaning.before = Break::maybe;
    const bool is_part = table.kinds[id] == TokenKind::byte && !text.empty();
    const std::u32string characters =
        is_part ? std::u32string(1, as_character(text[0])) : characters_of(text);
    meaning.first_symbol = static_cast<std::int32_t>(symbols_.size());
    for (const char32_t character :
         is_part&& characters[0] >= 0x80 ? characters : normalised(characters)) {
      symbols_.push_back(add(character));
    }
    meaning.symbol_count = static_cast<std::int32_t>(symbols_.size()) - meaning.first_symbol;
  }
}

Alphabet::Alphabet(const Lexicon& lexicon) {
  const Tokens& tokens = lexicon.tokens();
  read_tokens(tokens);
  is_mark_.resize(tokens.size());
  for (const Lexicon::Pronunciation& pronunciation : lexicon.pronunciations()) {
    for (const Label token : pronunciation.tokens) meanings_[token].is_silent = false;
  }
  for (Label token = 0; token < tokens.size(); ++token) {
    TokenMeaning& meaning = meanings_[token];
    // A lexicon of pieces need not start each word with a marked one.
    if (!tokens.separator() && meaning.before == Break::never) meaning.before = Break::maybe;
    meaning.first_symbol = token;
    meaning.symbol_count = token == tokens.separator() ? 0 : 1;
    symbols_.push_back(token);
  }
}

std::u32string Alphabet::normalised(std::u32string_view text) const {
  return keeps_case_ ? decomposed(text) : case_folded(text);
}

Symbol Alphabet::add(char32_t character) {
  const auto [found, is_new] =
      by_character_.emplace(character, static_cast<Symbol>(is_mark_.size()));
  if (is_new) is_mark_.push_back(is_punctuation(character) ? 1 : 0);
  return found->second;
}

bool Alphabet::spell(std::string_view word, std::vector<Symbol>& symbols) const {
  const auto append = [&](std::u32string_view characters) {
    const std::size_t before = symbols.size();
    for (const char32_t character : characters) {
      const auto found = by_character_.find(character);
      if (found == by_character_.end()) {
        symbols.resize(before);
        return false;
      }
      symbols.push_back(found->second);
    }
    return true;
  };
  const std::u32string characters = characters_of(word);
  if (append(normalised(characters))) return true;
  const std::size_t before = symbols.size();
  for (const char32_t& character : composed(characters)) {
    if (append(normalised({&character, 1}))) continue;
    std::u32string bytes;
    for (const char byte : utf8_of({&character, 1})) bytes += as_character(byte);
    if (has_bytes_ && append(bytes)) continue;
    symbols.resize(before);
    return false;
  }
  return true;
}

}  // namespace pathsum::detail::decode
