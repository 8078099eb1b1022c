#include "pathsum/graphs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "pathsum/algebra.h"
#include "pathsum/builders.h"

namespace pathsum {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tokens letters() { return Tokens({" ", "a", "b"}, {.blank = -1}); }

TEST(Tokens, SpellAndJoinText) {
  const Tokens tokens = letters();
  EXPECT_EQ(tokens.blank(), 3);
  EXPECT_EQ(tokens.separator(), 0);
  EXPECT_THAT(tokens.spell("AB b"), ElementsAre(1, 2, 0, 2));
  EXPECT_EQ(tokens.text(std::vector{0, 1, 3, 0, 2}), "a b");
  EXPECT_THAT([&] { tokens.text(std::vector{4}); },
              ThrowsMessage<ArgumentError>(HasSubstr("no token 4")));
}

TEST(Lexicon, KeepsEachPronunciationOnce) {
  const std::vector<Lexicon::Entry> entries{{"x", {1, 0}, 0.25}, {"y", {2}}, {"x", {1}, 0.5}};
  const Lexicon lexicon(entries, letters());
  ASSERT_EQ(lexicon.pronunciations(1).size(), 1);
  EXPECT_THAT(lexicon.pronunciations(1)[0].tokens, ElementsAre(1));
  EXPECT_EQ(lexicon.pronunciations(1)[0].probability, 0.5);
  EXPECT_TRUE(lexicon.pronunciations(3).empty());

  const std::vector<Lexicon::Entry> wrong{{"x", {9}}};
  EXPECT_THAT([&] { return Lexicon(wrong, letters()); },
              ThrowsMessage<ArgumentError>(HasSubstr("has token 9")));
}

TEST(Graphs, HlgGivesTheWordsAndScoreOfItsFrames) {
  const std::vector<std::vector<std::string>> sentences{{"ab", "b"}, {"a", "ab"}};
  const NgramLm lm = NgramLm::estimate(sentences, 2);
  const Fsa hlg = build_hlg(letters(), lm.to_fsa({}, {.backoff = Backoff::exact}));
  const Fsa path = connect(compose(linear_fsa(std::vector<Label>{1, 1, 3, 0, 0, 2}), hlg));

  double score = 0;
  for (const Arc& arc : path.view().arcs) score += arc.score;
  std::vector<std::string> words;
  for (const Label output : path.view().outputs) {
    if (output > 0) words.emplace_back(hlg.output_symbols().symbol(output).value());
  }
  EXPECT_THAT(words, ElementsAre("a", "b"));
  EXPECT_NEAR(score, lm.score(words), 1e-5);
}

}  // namespace
}  // namespace pathsum
