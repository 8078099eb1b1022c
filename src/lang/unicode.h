// Comparing text up to its Unicode form and its letter case, the same way in every locale.
// Bytes that are not UTF-8 pass through.
#pragma once

#include <string>
#include <string_view>

namespace pathsum::detail {

/// Normalization form D: the same for a composed accent and a combining one.
std::string decomposed(std::string_view text);

/// The same for texts that differ only in form or letter case: Unicode's canonical caseless match.
std::string case_folded(std::string_view text);

}  // namespace pathsum::detail
