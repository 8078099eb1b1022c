// Ordinary text as lines and words, and what its characters mean to a reader.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace pathsum::detail::alignment {

/// Punctuation, emphasis marks and characters that cannot be seen: what nobody says aloud.
bool is_silent(char32_t character);
bool is_apostrophe(char32_t character);

/// What stands between spaces.
struct Chunk {
  std::string_view text;
  bool is_silent;
};

/// A chunk that is said, with the silent ones that follow it or that start its line.
struct WrittenWord {
  std::string_view text;
  std::vector<Chunk> chunks;
};

struct WrittenLine {
  std::string_view text;
  std::int64_t number;
  std::vector<WrittenWord> words;
};

/// The lines that have words. The text must be UTF-8, and outlive them.
std::vector<WrittenLine> lines_of(std::string_view text);

}  // namespace pathsum::detail::alignment
