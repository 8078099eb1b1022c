#include "lang/unicode.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/text.h"

namespace pathsum::detail {
namespace {

struct Replacement {
  char32_t character;
  std::array<char32_t, 4> by;  ///< padded with zeros
};

struct CombiningClass {
  char32_t character;
  std::uint8_t value;
};

#include "unicode_tables.inc"

template <class Row>
const Row* row_for(char32_t character, std::span<const Row> table) {
  const auto found = std::ranges::lower_bound(table, character, {}, &Row::character);
  return found != table.end() && found->character == character ? &*found : nullptr;
}

void append_replaced(char32_t character, std::span<const Replacement> table, std::u32string& text) {
  const Replacement* row = row_for(character, table);
  if (row == nullptr) {
    text += character;
  } else {
    text.append(row->by.begin(), std::ranges::find(row->by, 0));
  }
}

int combining_class(char32_t character) {
  const auto* row = row_for<CombiningClass>(character, kCombiningClasses);
  return row == nullptr ? 0 : row->value;
}

std::u32string decomposed(const std::u32string& text) {
  constexpr char32_t kFirstSyllable = 0xac00;
  constexpr char32_t kVowels = 21;
  constexpr char32_t kEndings = 28;
  std::u32string parts;
  for (const char32_t character : text) {
    if (const char32_t hangul = character - kFirstSyllable; hangul < 19 * kVowels * kEndings) {
      parts += {0x1100 + hangul / (kVowels * kEndings), 0x1161 + hangul / kEndings % kVowels};
      if (hangul % kEndings != 0) parts += 0x11a7 + hangul % kEndings;
    } else {
      append_replaced(character, kDecompositions, parts);
    }
  }
  for (auto end = parts.begin(); end != parts.end();) {
    const auto marks = std::find_if(end, parts.end(), combining_class);
    end = std::find_if_not(marks, parts.end(), combining_class);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, combining_class);
  }
  return parts;
}

/// A stray byte is kept as this plus its value, which is no character.
constexpr char32_t kStrayByte = 0x110000;

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const auto byte = static_cast<std::uint8_t>(text[0]);
    characters += take_character(text).value_or(kStrayByte + byte);
  }
  return characters;
}

std::string utf8_of(const std::u32string& characters) {
  std::string text;
  for (const char32_t character : characters) {
    if (character < 0x80 || character >= kStrayByte) {
      text += static_cast<char>(character);
      continue;
    }
    const int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text += static_cast<char>(0xff80U >> more | character >> 6 * more);
    for (int left = more - 1; left >= 0; --left) {
      text += static_cast<char>(0x80U | (character >> 6 * left & 0x3fU));
    }
  }
  return text;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

}  // namespace

std::string decomposed(std::string_view text) {
  return is_ascii(text) ? std::string(text) : utf8_of(decomposed(characters_of(text)));
}

std::string case_folded(std::string_view text) {
  std::string lowered = decomposed(text);
  for (char& byte : lowered) {
    if (byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
  }
  if (is_ascii(lowered)) return lowered;
  std::u32string folded;
  for (const char32_t character : characters_of(lowered)) {
    append_replaced(character, kCaseFolds, folded);
  }
  return utf8_of(decomposed(folded));
}

}  // namespace pathsum::detail
