// Users' text: checking it, and showing it in messages.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace pathsum::detail {

/// Takes the first character off `text`, which must not be empty. If that is not valid UTF-8, it
/// takes one byte and returns nothing.
std::optional<char32_t> take_character(std::string_view& text);

bool is_utf8(std::string_view text);

/// In quotes, cut short if long, with each character that cannot be seen as its code point.
std::string in_quotes(std::string_view text);

}  // namespace pathsum::detail
