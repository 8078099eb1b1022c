#include "pathsum/align.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

namespace pathsum {
namespace {

using testing::ElementsAre;
using testing::Field;

/// Logits over the blank, a separator and "a", which favour a, blank, separator, a.
constexpr float kLogits[] = {0, 0, 5, 5, 0, 0, 0, 5, 0, 0, 0, 5};

TEST(Align, FindsThePathAndSharesOutItsBlanks) {
  const Alignment found = align({kLogits, {1, 4, 3}}, {{2, 1, 2}}, {}, {.from_logits = true})[0];
  EXPECT_THAT(found.path, ElementsAre(2, 0, 1, 2));
  EXPECT_THAT(found.durations, ElementsAre(2, 1, 1));
}

TEST(Aligner, TakesTextInUtf8Only) {
  const Aligner aligner(Tokens({"<blk>", "|", "a"}));
  const Scores scores(kLogits, {1, 4, 3});
  std::vector<std::string> texts{"A, 1"};
  EXPECT_THAT(aligner.align(scores, texts, {}, {.from_logits = true})[0].words,
              ElementsAre(Field(&WordSpan::word, "A,"), Field(&WordSpan::start, 3)));
  texts[0] = "caf\xe9";
  EXPECT_THROW(aligner.align(scores, texts), ArgumentError);
}

}  // namespace
}  // namespace pathsum
