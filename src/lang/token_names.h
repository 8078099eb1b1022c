// What a token's name says about it, by the customs of the toolkits that write token lists.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/call.h"
#include "pathsum/tokens.h"

namespace pathsum::detail {

inline constexpr std::int64_t kMostTokens = 1 << 20;

/// SentencePiece's U+2581, with which each word starts.
inline constexpr std::string_view kWordStart = "\xe2\x96\x81";
inline constexpr std::string_view kAddedBlank = "<blank>";

/// How surely a name is the blank's.
enum class BlankName : std::uint8_t {
  no,
  perhaps,  ///< `-` and `_`, which are as often themselves
  epsilon,  ///< `<eps>`
  padding,  ///< `<pad>`
  certain,  ///< `<blk>`, `<blank>`, the empty string
};
BlankName as_blank_name(std::string_view symbol);

/// Anything in angle brackets, and BERT's names in square ones.
bool is_special_name(std::string_view symbol);
/// Of a piece such as `<0xC3>`.
std::optional<std::uint8_t> byte_of(std::string_view symbol);

/// These two follow `TokenOptions`. The first may append to `symbols`.
Label choose_blank(std::vector<std::string>& symbols, std::optional<std::int64_t> given,
                   const Call& call);
std::optional<Label> choose_separator(const Symbols& symbols, Label blank,
                                      const TokenOptions& options, const Call& call);

}  // namespace pathsum::detail
