#include "pathsum/transducer.h"

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

namespace pathsum {
namespace {

TEST(RnntLoss, CountsThePathsOfUniformScores) {
  // Three frames, two labels and four classes: 6 paths of 5 arcs, or if modified 3 of 3.
  const std::vector<float> logits(36);
  std::vector<float> gradient(logits.size());
  std::vector<float> losses(1);
  const JoinerScores scores(logits.data(), {1, 3, 3, 4});
  rnnt_loss(scores, {{0, 1}}, {}, {losses, MutableJoinerScores(gradient.data(), scores.shape)});
  EXPECT_FLOAT_EQ(losses[0], std::log(1024.0F / 6));
  EXPECT_THAT(std::vector(gradient.begin(), gradient.begin() + 4),
              testing::Pointwise(testing::FloatNear(1e-6F), {-0.25F, 0.25F, 0.25F, -0.25F}));

  rnnt_loss(scores, {{0, 1}}, {}, {losses}, {.form = RnntForm::modified});
  EXPECT_FLOAT_EQ(losses[0], std::log(64.0F / 3));
  EXPECT_THROW(rnnt_loss(scores, {{0, 3}}, {}, {losses}), ArgumentError);
}

}  // namespace
}  // namespace pathsum
