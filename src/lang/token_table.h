// The inside of `Tokens`, for the library's other operations.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/call.h"
#include "lang/speller.h"
#include "pathsum/tokens.h"

namespace pathsum::detail {

struct TokenTable {
  Symbols symbols;
  Label blank;
  std::optional<Label> separator;
  std::vector<TokenKind> kinds;
  std::vector<float> piece_scores;
  Speller speller;

  static const TokenTable& of(const Tokens& tokens) { return *tokens.table_; }
  /// The constructor of `Tokens`, with errors in the name of `call`.
  static Tokens make(std::vector<std::string> symbols, const TokenOptions& options,
                     const Call& call);

  void check_id(Label id, const Call& call) const;
  void check_classes(std::int64_t classes, const Call& call) const;
};

}  // namespace pathsum::detail
