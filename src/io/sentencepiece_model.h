// The pieces of SentencePiece's binary model.
#pragma once

#include <string>
#include <vector>

#include "io/files.h"
#include "pathsum/tokens.h"

namespace pathsum::detail {

bool is_sentencepiece_model(InputFile& file);

/// Returns the pieces, and adds their scores and the special ones to `options`.
std::vector<std::string> read_sentencepiece_model(InputFile& file, TokenOptions& options);

}  // namespace pathsum::detail
