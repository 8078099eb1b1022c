#include "core/text.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iomanip>
#include <utility>

#include "core/message.h"

namespace pathsum::detail {
namespace {

/// Controls, spaces other than the plain one, and marks that only steer layout.
bool is_invisible(char32_t character) {
  constexpr std::pair<char32_t, char32_t> kRanges[] = {
      {0, 0x1f},        {0x7f, 0xa0},     {0xad, 0xad},     {0x1680, 0x1680}, {0x180e, 0x180e},
      {0x2000, 0x200f}, {0x2028, 0x202f}, {0x205f, 0x206f}, {0x3000, 0x3000}, {0xfeff, 0xfeff}};
  return std::ranges::any_of(kRanges, [&](const auto& range) {
    return character >= range.first && character <= range.second;
  });
}

std::string hexadecimal(std::uint32_t value, int digits) {
  return message(std::hex, std::uppercase, std::setfill('0'), std::setw(digits), value);
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  const auto byte = [whole = text](std::size_t at) { return static_cast<std::uint8_t>(whole[at]); };
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  text.remove_prefix(1);
  if (length == 0) return byte(0);
  if (length == 1 || length > 4 || length - 1 > text.size()) return {};
  char32_t character = byte(0) & (0x7fU >> length);
  for (std::size_t at = 1; at < length; ++at) {
    if (byte(at) >> 6 != 2) return {};
    character = character << 6 | (byte(at) & 0x3fU);
  }
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = character >= 0xd800 && character < 0xe000;
  if (character < least || character > 0x10ffff || is_surrogate) return {};
  text.remove_prefix(length - 1);
  return character;
}

bool is_utf8(std::string_view text) {
  std::uint8_t all_bits = 0;
  for (const char byte : text) all_bits |= static_cast<std::uint8_t>(byte);
  if (all_bits < 0x80) return true;
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::string in_quotes(std::string_view text) {
  constexpr int kMostCharacters = 60;
  std::string shown = "'";
  for (int count = 0; count < kMostCharacters && !text.empty(); ++count) {
    const std::string_view before = text;
    const std::optional<char32_t> character = take_character(text);
    if (!character) {
      shown += "<byte " + hexadecimal(static_cast<std::uint8_t>(before[0]), 2) + ">";
    } else if (is_invisible(*character)) {
      shown += "<U+" + hexadecimal(*character, 4) + ">";
    } else {
      shown += before.substr(0, before.size() - text.size());
    }
  }
  return shown + (text.empty() ? "'" : "...'");
}

}  // namespace pathsum::detail
