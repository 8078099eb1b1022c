// The fields of a line, and numbers as text.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/text.h"
#include "io/files.h"

namespace pathsum::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A bit for each of eight bytes, set unless it is a space or a tab.
std::uint64_t filled_bits(const char* bytes) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  constexpr std::uint64_t kLow = 0x7f * kEach;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  const auto differs_from = [&](std::uint64_t byte) {
    const std::uint64_t difference = word ^ (byte * kEach);
    return (((difference & kLow) + kLow) | difference) & ~kLow;
  };
  // The product gathers the top bits of the bytes.
  return ((differs_from(' ') & differs_from('\t')) * 0x0002040810204081) >> 56;
}

/// The same, for the `count` bytes, up to 64, from `start`.
std::uint64_t filled_bits(std::string_view line, std::size_t start, std::size_t count) {
  std::uint64_t bits = 0;
  std::size_t at = 0;
  for (; at + 8 <= count; at += 8) bits |= filled_bits(&line[start + at]) << at;
  if (at < count && line.size() >= 8) {
    return bits | (filled_bits(&line[start + count - 8]) >> (8 - (count - at))) << at;
  }
  for (; at < count; ++at) {
    bits |= static_cast<std::uint64_t>(line[start + at] != ' ' && line[start + at] != '\t') << at;
  }
  return bits;
}

std::string_view without_plus(std::string_view field) {
  return field.size() > 1 && field[0] == '+' && field[1] != '-' ? field.substr(1) : field;
}

/// What a number rounds to whose size a double cannot hold.
double beyond_range(std::string_view field) {
  const std::size_t mark = std::min(field.find_first_of("eE"), field.size());
  const std::string_view exponent = field.substr(std::min(mark + 1, field.size()));
  const double places = static_cast<double>(std::min(field.find('.'), mark)) -
                        static_cast<double>(field.find_first_of("123456789"));
  const auto power = parse_integer(exponent);
  const bool is_huge = power || exponent.empty()
                           ? places + static_cast<double>(power.value_or(0)) > 0
                           : !exponent.starts_with('-');
  return std::copysign(is_huge ? std::numeric_limits<double>::infinity() : 0.0,
                       field[0] == '-' ? -1.0 : 1.0);
}

template <class Number>
void append_shortest(std::string& text, Number value) {
  std::array<char, 32> digits{};
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

}  // namespace

void split_fields(std::string_view line, std::vector<std::string_view>& fields) {
  // Edges come from bit masks, since a test of each byte is mispredicted at every edge.
  fields.clear();
  const char* open = nullptr;
  for (std::size_t start = 0; start <= line.size(); start += 64) {
    const std::uint64_t filled =
        filled_bits(line, start, std::min<std::size_t>(64, line.size() - start));
    std::uint64_t edges = filled ^ (filled << 1 | static_cast<std::uint64_t>(open != nullptr));
    for (; edges != 0; edges &= edges - 1) {
      const char* edge = line.data() + start + std::countr_zero(edges);
      if (open != nullptr) fields.emplace_back(open, edge - open);
      open = open == nullptr ? edge : nullptr;
    }
  }
}

bool looks_blank(std::string_view line) {
  constexpr std::u32string_view kWideBlanks =
      U"\u0085\u00a0\u1680\u2028\u2029\u202f\u205f\u2060\u3000\ufeff";
  while (!line.empty()) {
    const char32_t character = take_character(line).value_or(U'?');
    if (character > U' ' && (character < U'\u2000' || character > U'\u200d') &&
        kWideBlanks.find(character) == std::u32string_view::npos) {
      return false;
    }
  }
  return true;
}

std::optional<double> parse_real(std::string_view field) {
  field = without_plus(field);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error == std::errc::invalid_argument || end != field.data() + field.size()) return {};
  if (error == std::errc::result_out_of_range) return beyond_range(field);
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

std::optional<std::int64_t> parse_integer(std::string_view field) {
  field = without_plus(field);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc() || end != field.data() + field.size()) return {};
  return value;
}

void append_number(std::string& text, float value) { append_shortest(text, value); }
void append_number(std::string& text, std::int64_t value) { append_shortest(text, value); }

}  // namespace pathsum::detail
