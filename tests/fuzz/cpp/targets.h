// A fuzz target for each parser in C++. scripts/fuzz runs them under libFuzzer, and the C++ tests
// replay the files in inputs/NAME: the seeds, and whatever has ever been found.
#pragma once

#include <span>
#include <string_view>

namespace pathsum::fuzz {

struct Target {
  std::string_view name;
  /// Parses the bytes, and puts the result to use. Returns false if they were refused as they
  /// should be. Any exception is a finding.
  bool (*run)(std::string_view bytes);
};

std::span<const Target> targets();

}  // namespace pathsum::fuzz
