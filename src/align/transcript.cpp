#include "align/transcript.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/text.h"
#include "lang/unicode.h"

namespace pathsum::detail::alignment {
namespace {

bool is_among(char32_t character, std::u32string_view characters) {
  return characters.find(character) != std::u32string_view::npos;
}

bool is_line_end(char32_t character) { return is_among(character, U"\n\r\u0085\u2028\u2029"); }

bool is_space(char32_t character) {
  return is_among(character, U" \t\v\f\u00a0\u1680\u202f\u205f\u3000") ||
         (character >= 0x2000 && character <= 0x200a);
}

std::string_view joined(std::string_view first, std::string_view last) {
  return {std::to_address(first.begin()), std::to_address(last.end())};
}

/// Judged in the composed form that the reader spells, so that every word has something to spell.
Chunk chunk_of(std::string_view text) {
  return {text, std::ranges::all_of(composed(characters_of(text)), is_silent)};
}

void add_chunk(WrittenLine& line, const Chunk& chunk, bool line_has_speech) {
  if (line.words.empty()) line.text = chunk.text;
  if (line.words.empty() || (!chunk.is_silent && line_has_speech))
    line.words.push_back({chunk.text, {}});
  WrittenWord& word = line.words.back();
  word.chunks.push_back(chunk);
  word.text = joined(word.text, chunk.text);
  line.text = joined(line.text, chunk.text);
}

}  // namespace

bool is_silent(char32_t character) {
  const bool is_invisible = character < 0x20 || (character >= 0x200b && character <= 0x200f) ||
                            (character >= 0x202a && character <= 0x202e) ||
                            (character >= 0xfe00 && character <= 0xfe0f) ||
                            is_among(character, U"\x7f\u00ad\u2060\ufeff");
  return is_invisible || is_punctuation(character) || is_apostrophe(character) ||
         is_among(character, U"*<>\\^_|~\u266a\u266b");
}

bool is_apostrophe(char32_t character) {
  return is_among(character, U"'`\u00b4\u02bc\u2018\u2019");
}

std::vector<WrittenLine> lines_of(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<WrittenLine> lines;
  WrittenLine line{{}, 1, {}};
  bool line_has_speech = false;
  std::string_view unbroken = text.substr(0, 0);
  for (bool is_end = false; !is_end;) {
    is_end = text.empty();
    const char32_t character = is_end ? U'\n' : take_character(text).value();
    if (!is_space(character) && !is_line_end(character)) {
      unbroken = joined(unbroken, text.substr(0, 0));
      continue;
    }
    const Chunk chunk = chunk_of(unbroken);
    if (!chunk.text.empty()) add_chunk(line, chunk, line_has_speech);
    line_has_speech |= !chunk.is_silent;
    if (character == '\r' && text.starts_with('\n')) text.remove_prefix(1);
    unbroken = text.substr(0, 0);
    if (!is_line_end(character)) continue;
    WrittenLine ended = std::exchange(line, {{}, line.number + 1, {}});
    if (std::exchange(line_has_speech, false)) lines.push_back(std::move(ended));
  }
  return lines;
}

}  // namespace pathsum::detail::alignment
