// Automata in files, through the public interface.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <locale>

#include "pathsum/fsa.h"

namespace pathsum {
namespace {

using testing::HasSubstr;

class FsaFiles : public testing::Test {
 protected:
  FsaFiles() { std::filesystem::create_directory(folder); }
  ~FsaFiles() override {
    std::locale::global(std::locale::classic());
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  const std::filesystem::path folder = testing::TempDir() + "fsa" + std::to_string(getpid());
};

TEST_F(FsaFiles, ComeBackFromEveryFormat) {
  const Fsa fsa = Fsa::from_text("0 1 1 7 0.5\n1 0 0 0\n1 2.25\n", {.labels = FileLabels::shifted});
  EXPECT_THAT(fsa.view().arcs, testing::ElementsAre(Arc{0, 1, 0, -0.5}, Arc{1, 0, kEpsilon, 0},
                                                    Arc{1, 2, kFinal, -2.25}));
  for (const char* name : {"a.fsa", "a.fst", "a.txt", "a.fsa.gz"}) {
    fsa.write(folder / name, {.labels = FileLabels::shifted});
    EXPECT_EQ(Fsa::read(folder / name, {.labels = FileLabels::shifted}), fsa) << name;
  }
  EXPECT_THROW(fsa.write(folder / "b.fst"), ArgumentError);
  EXPECT_THROW(Fsa::read(folder / "b.fst"), FileError);
}

TEST_F(FsaFiles, KeepALabelThatStandsForEpsilon) {
  const Fsa plain = Fsa::from_text("0 1 0 0\n1 1 3 3\n1\n", {.labels = FileLabels::columns});
  FsaView view = plain.view();
  view.outputs = {};
  view.is_transducer = false;
  view.epsilon = 3;
  const Fsa borrowed = Fsa::borrow(view);
  borrowed.write(folder / "a.fsa");
  EXPECT_EQ(Fsa::read(folder / "a.fsa").view().epsilon, 3);
  EXPECT_EQ(borrowed.to_text({.labels = FileLabels::shifted}), "0\t1\t1\t1\n1\t1\t0\t0\n1\n");
}

TEST_F(FsaFiles, IgnoreTheLocale) {
  struct DecimalComma : std::numpunct<char> {
   protected:
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::string text = "0\t1\t1234\t1234\t1234.5\n1\n";
  const std::string svg = Fsa::from_text(text).to_svg();
  std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  const Fsa fsa = Fsa::from_text(text);
  EXPECT_EQ(fsa.view().arcs[0].score, -1234.5);
  EXPECT_EQ(fsa.to_text(), text);
  EXPECT_EQ(fsa.to_svg(), svg);
  EXPECT_THAT(fsa.to_dot(), HasSubstr("1234/-1234"));
}

}  // namespace
}  // namespace pathsum
