// libFuzzer's entry points. `--target=NAME` chooses the parser; libFuzzer ignores such a flag.
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "targets.h"

namespace {
const pathsum::fuzz::Target* chosen = nullptr;
}

// NOLINTNEXTLINE(readability-non-const-parameter,misc-const-correctness): libFuzzer declares it
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const auto& target : pathsum::fuzz::targets()) {
    for (const char* argument : std::span(*arguments, *count)) {
      if (argument == "--target=" + std::string(target.name)) chosen = &target;
    }
  }
  if (chosen != nullptr) return 0;
  std::cerr << "Give --target=NAME, with one of:";
  for (const auto& target : pathsum::fuzz::targets()) std::cerr << ' ' << target.name;
  std::cerr << '\n';
  std::_Exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
