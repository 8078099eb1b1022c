// Comparing text up to its Unicode form and its letter case, the same way in every locale.
#pragma once

#include <string>
#include <string_view>

namespace pathsum::detail {

bool is_punctuation(char32_t character);
/// An accent, or another mark that stands on the character before it.
bool is_combining(char32_t character);

/// Each byte that is not UTF-8 becomes U+FFFD.
std::u32string characters_of(std::string_view text);
std::string utf8_of(std::u32string_view characters);

/// Normalization form D: the same for a composed accent and a combining one.
std::u32string decomposed(std::u32string_view text);
std::string decomposed(std::string_view text);

/// Normalization form C.
std::u32string composed(std::u32string_view text);

/// The same for texts that differ only in form or letter case: Unicode's canonical caseless match.
std::u32string case_folded(std::u32string_view text);
std::string case_folded(std::string_view text);

}  // namespace pathsum::detail
