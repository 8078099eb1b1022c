// Where words and tokens lie in an utterance, as aligning and decoding give them.
#pragma once

#include <cstdint>
#include <string>

#include "pathsum/symbols.h"

namespace pathsum {

/// Where a word lies. Frames count from 0.
struct WordSpan {
  /// As it is written.
  std::string word;
  /// Its first frame.
  std::int64_t start = 0;
  /// The frame after its last.
  std::int64_t end = 0;
  /// exp of the mean log-probability of its frames that are not blank.
  double confidence = 0;

  bool operator==(const WordSpan&) const = default;
};

/// Where a token lies. Frames count from 0.
struct TokenSpan {
  /// Its column.
  Label token = 0;
  /// Its first frame.
  std::int64_t start = 0;
  /// The frame after its last.
  std::int64_t end = 0;
  /// exp of the mean log-probability of its frames that are not blank.
  double confidence = 0;

  bool operator==(const TokenSpan&) const = default;
};

}  // namespace pathsum
