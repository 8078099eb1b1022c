// Lines, fields, numbers and containers, which every reader is built on.
#include "io/files.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <cmath>
#include <random>

#include "io/checksum.h"
#include "io/container.h"

namespace pathsum::detail {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Strings = std::vector<std::string>;

template <class Action>
auto with_task(Action action) {
  const Context context;
  return run_task(Call("test", context), 0, action);
}

Strings lines_in(InputFile& file) {
  LineReader reader(file);
  Strings lines;
  while (const auto line = reader.next()) lines.emplace_back(*line);
  EXPECT_EQ(reader.line_number(), std::ssize(lines));
  return lines;
}

Strings lines_of(std::string_view text) {
  return with_task([&](const Task& task) {
    InputFile file(text, "text", task);
    return lines_in(file);
  });
}

TEST(Lines, EndAnyWayAtAnyPlaceInAChunk) {
  std::mt19937 random(1);
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    Strings lines;
    std::string text;
    for (int index = 0; index < 400'000; ++index) {
      lines.emplace_back(index == 999 ? 300'000 : random() % 3, 'x');
      text += lines.back() + end;
    }
    EXPECT_TRUE(lines_of(text) == lines);
    lines.emplace_back("é");
    EXPECT_TRUE(lines_of("\xef\xbb\xbf" + text + "é") == lines);
  }
  EXPECT_EQ(lines_of(""), Strings());
}

TEST(Lines, ComeFromUtf16WhereverACharacterIsSplit) {
  std::u16string wide = u"\ufeff";
  for (int index = 0; index < 50'000; ++index) wide += u"\U0001F600\n";
  const std::string_view bytes(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  EXPECT_TRUE(lines_of(bytes) == Strings(50'000, "\U0001F600"));
  EXPECT_THAT([&] { lines_of(bytes.substr(0, bytes.size() - 3)); },
              ThrowsMessage<ArgumentError>(HasSubstr("line 50000: this is not valid UTF-16")));
}

TEST(Lines, SurviveGzip) {
  const auto path = std::filesystem::path(testing::TempDir()) / message(getpid(), "lines.gz");
  std::mt19937 random(2);
  Strings lines(100'000);
  with_task([&](const Task& task) {
    OutputFile written(path, task);
    for (std::string& line : lines) written.write((line = message(random())) + "\n");
    written.commit();
    InputFile file(path, task);
    EXPECT_TRUE(file.is_gzipped());
    EXPECT_TRUE(lines_in(file) == lines);
  });
  std::filesystem::remove(path);
}

TEST(Fields, AreThoseThatAStreamGives) {
  std::mt19937 random(3);
  std::vector<std::string_view> fields;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string line(trial % 200, ' ');
    for (char& byte : line) byte = " \tab\xa0\x89!"[random() % 7];
    std::istringstream stream(line);
    split_fields(line, fields);
    ASSERT_EQ(Strings(fields.begin(), fields.end()),
              Strings(std::istream_iterator<std::string>(stream), {}));
  }
}

TEST(Fields, AreNumbersOnlyAsAWhole) {
  EXPECT_EQ(parse_real("+1.5e2"), 150);
  EXPECT_EQ(parse_real("-Infinity"), -INFINITY);
  EXPECT_EQ(parse_real("-1e999"), -INFINITY);
  EXPECT_EQ(parse_real("1e-999"), 0);
  EXPECT_EQ(parse_integer("+12"), 12);
  for (const char* field : {"", "+", "+-1", "nan", "1,5", "0x10", "1e", " 1"}) {
    EXPECT_FALSE(parse_real(field) || parse_integer(field)) << field;
  }
  EXPECT_FALSE(parse_integer("9223372036854775808"));
}

TEST(Checksum, IsZlibs) {
  std::mt19937 random(4);
  std::string bytes(5'000'000, ' ');
  for (char& byte : bytes) byte = static_cast<char>(random());
  const auto zlibs = [](std::string_view part) {
    return crc32_z(0, reinterpret_cast<const Bytef*>(part.data()), part.size());
  };
  const std::string_view all = bytes;
  for (std::size_t size = 0; size < 70'000; size += 15) {
    const std::string_view part = all.substr(size % 7, size);
    ASSERT_EQ(crc_of(part), zlibs(part)) << size;
  }
  const std::array pieces{all.substr(0, 5), all.substr(5, 0), all.substr(5)};
  EXPECT_EQ(with_task([&](const Task& task) { return crc_of(pieces, task); }), zlibs(all));
}

TEST(Container, GivesBackItsSectionsToItsOwnKindOnly) {
  with_task([](const Task& task) {
    const std::vector<std::int32_t> numbers(3'000'000, 7);
    ContainerWriter writer({"thing", 2}, task);
    writer.add<std::int32_t>("numbers", numbers);
    writer.add_value("half", 0.5);
    const std::string bytes = writer.to_bytes();
    const auto open = [&](const ContainerKind& kind) {
      InputFile file(bytes, "bytes", task);
      const Container container(file, kind);
      EXPECT_EQ(container.version(), 2U);
      EXPECT_TRUE(std::ranges::equal(container.array<std::int32_t>("numbers"), numbers));
      EXPECT_EQ(container.value<double>("half"), 0.5);
      EXPECT_THROW(container.value<float>("half"), ArgumentError);
      EXPECT_THROW(container.array<char>("other"), ArgumentError);
    };
    open({"thing", 3});
    EXPECT_THAT([&] { open({"thing", 1}); }, ThrowsMessage<ArgumentError>(HasSubstr("newer")));
    EXPECT_THAT([&] { open({"other", 2}); }, ThrowsMessage<ArgumentError>(HasSubstr("'thing'")));
  });
}

}  // namespace
}  // namespace pathsum::detail
