// Replays the fuzzers' seeds and findings. A file whose name starts with "bad_" must be refused,
// and any other accepted.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fuzz/cpp/targets.h"

namespace pathsum::fuzz {
namespace {

class FuzzInputs : public testing::TestWithParam<Target> {};

TEST_P(FuzzInputs, AreAcceptedOrRefusedAsNamed) {
  const auto folder = std::filesystem::path(TESTS_FOLDER) / "fuzz/cpp/inputs" / GetParam().name;
  ASSERT_FALSE(std::filesystem::is_empty(folder));
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    SCOPED_TRACE(file.path());
    std::ostringstream bytes;
    bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
    EXPECT_NE(GetParam().run(bytes.str()), file.path().filename().string().starts_with("bad_"));
  }
}

INSTANTIATE_TEST_SUITE_P(Parsers, FuzzInputs, testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace
}  // namespace pathsum::fuzz
