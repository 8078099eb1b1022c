#include "lang/unicode.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "core/text.h"

namespace pathsum::detail {
namespace {

struct Replacement {
  char32_t key;
  std::array<char32_t, 4> by;  ///< padded with zeros
};

struct CombiningClass {
  char32_t key;
  std::uint8_t value;
};

struct Composition {
  std::pair<char32_t, char32_t> key;
  char32_t whole;
};

#include "lang/unicode_tables.inc"

/// Hangul syllables are numbered by their consonant, their vowel and their ending, if any.
constexpr char32_t kFirstSyllable = 0xac00;
constexpr char32_t kFirstConsonant = 0x1100;
constexpr char32_t kFirstVowel = 0x1161;
constexpr char32_t kNoEnding = 0x11a7;
constexpr char32_t kConsonants = 19;
constexpr char32_t kVowels = 21;
constexpr char32_t kEndings = 28;
constexpr char32_t kSyllables = kConsonants * kVowels * kEndings;

template <class Row>
const Row* row_for(const decltype(Row::key)& key, std::span<const Row> table) {
  if (key < table.front().key) return nullptr;
  const auto found = std::ranges::lower_bound(table, key, {}, &Row::key);
  return found != table.end() && found->key == key ? &*found : nullptr;
}

void append_replaced(char32_t character, std::span<const Replacement> table, std::u32string& text) {
  const Replacement* row = row_for(character, table);
  if (row == nullptr) {
    text += character;
  } else {
    text.append(row->by.begin(), std::ranges::find(row->by, U'\0'));
  }
}

int combining_class(char32_t character) {
  const auto* row = row_for<CombiningClass>(character, kCombiningClasses);
  return row == nullptr ? 0 : row->value;
}

/// Marks of one class keep their order.
void sort_marks(std::span<char32_t> marks) {
  std::multimap<int, char32_t> by_class;
  for (const char32_t mark : marks) by_class.emplace(combining_class(mark), mark);
  std::ranges::transform(by_class, marks.begin(), [](const auto& entry) { return entry.second; });
}

/// 0 if the two make no one character.
char32_t composition_of(char32_t base, char32_t next) {
  if (base - kFirstConsonant < kConsonants && next - kFirstVowel < kVowels) {
    return kFirstSyllable + ((base - kFirstConsonant) * kVowels + next - kFirstVowel) * kEndings;
  }
  const bool is_open =
      base - kFirstSyllable < kSyllables && (base - kFirstSyllable) % kEndings == 0;
  if (is_open && next - kNoEnding - 1 < kEndings - 1) return base + next - kNoEnding;
  const auto* row = row_for<Composition>({base, next}, kCompositions);
  return row == nullptr ? 0 : row->whole;
}

template <class Text>
bool is_ascii(Text text) {
  return std::ranges::all_of(text, [](auto unit) { return static_cast<char32_t>(unit) < 0x80; });
}

template <class Text>
Text with_ascii_lowered(Text text) {
  for (auto& unit : text) {
    if (unit >= 'A' && unit <= 'Z') unit += 'a' - 'A';
  }
  return text;
}

}  // namespace

bool is_punctuation(char32_t character) {
  // What stands round words in the common scripts, as ranges.
  constexpr std::u32string_view kRanges =
      U"!\"'),/:;??[[]]{{}}\u00a1\u00a1\u00ab\u00ab\u00b7\u00b7\u00bb\u00bb\u00bf\u00bf\u037e\u037e"
      U"\u0589\u0589\u060c\u060c\u061b\u061b\u061f\u061f\u06d4\u06d4\u0964\u0965\u1362\u1368"
      U"\u2010\u2027\u2039\u203d\u3001\u3003\u3008\u3011\uff01\uff01\uff08\uff09\uff0c\uff0e"
      U"\uff1a\uff1b\uff1f\uff1f";
  for (std::size_t at = 0; at < kRanges.size(); at += 2) {
    if (kRanges[at] <= character && character <= kRanges[at + 1]) return true;
  }
  return false;
}

bool is_combining(char32_t character) { return combining_class(character) != 0; }

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) characters += take_character(text).value_or(U'\ufffd');
  return characters;
}

std::string utf8_of(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) {
    const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text += static_cast<char>(more == 0 ? character : 0xff80U >> more | character >> 6 * more);
    for (int left = more - 1; left >= 0; --left) {
      text += static_cast<char>(0x80U | (character >> 6 * left & 0x3fU));
    }
  }
  return text;
}

std::u32string decomposed(std::u32string_view text) {
  std::u32string parts;
  for (const char32_t character : text) {
    if (const char32_t syllable = character - kFirstSyllable; syllable < kSyllables) {
      parts.push_back(kFirstConsonant + syllable / (kVowels * kEndings));
      parts.push_back(kFirstVowel + syllable / kEndings % kVowels);
      if (syllable % kEndings != 0) parts.push_back(kNoEnding + syllable % kEndings);
    } else {
      append_replaced(character, kDecompositions, parts);
    }
  }
  for (auto end = parts.begin(); end != parts.end();) {
    const auto marks = std::find_if(end, parts.end(), combining_class);
    end = std::find_if_not(marks, parts.end(), combining_class);
    if (end - marks > 1) sort_marks({marks, end});
  }
  return parts;
}

std::string decomposed(std::string_view text) {
  return is_ascii(text) ? std::string(text) : utf8_of(decomposed(characters_of(text)));
}

std::u32string composed(std::u32string_view text) {
  if (is_ascii(text)) return std::u32string(text);
  std::u32string result;
  std::size_t base = std::u32string::npos;
  for (const char32_t part : decomposed(text)) {
    const int rank = combining_class(part);
    const bool reaches_base = base < result.size() &&
                              (base + 1 == result.size() || combining_class(result.back()) < rank);
    if (const char32_t whole = reaches_base ? composition_of(result[base], part) : 0; whole != 0) {
      result[base] = whole;
      continue;
    }
    if (rank == 0) base = result.size();
    result += part;
  }
  return result;
}

std::u32string case_folded(std::u32string_view text) {
  std::u32string folded;
  for (const char32_t part : with_ascii_lowered(decomposed(text))) {
    append_replaced(part, kCaseFolds, folded);
  }
  return decomposed(folded);
}

std::string case_folded(std::string_view text) {
  return is_ascii(text) ? with_ascii_lowered(std::string(text))
                        : utf8_of(case_folded(characters_of(text)));
}

}  // namespace pathsum::detail
