#include "pathsum/decoder.h"

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

namespace pathsum {
namespace {

using testing::ElementsAre;
using testing::Field;

auto says(const char* text) { return Field(&Hypothesis::text, text); }

/// Two frames in which the blank has 0.6, and "a" 0.4.
const std::vector<float>& two_frames() {
  static const std::vector<float> scores{std::log(0.6F), std::log(0.4F), std::log(0.6F),
                                         std::log(0.4F)};
  return scores;
}

TEST(Decoder, RanksByTheBestAlignmentOrByTheSum) {
  const Decoder decoder({.tokens = Tokens({"<blk>", "a"})});
  const Scores scores(two_frames().data(), {1, 2, 2});
  EXPECT_THAT(decoder.decode(scores, {}, {.nbest = 5})[0], ElementsAre(says(""), says("a")));
  const Hypothesis best = decoder.with_options({.semiring = Semiring::log}).decode(scores)[0][0];
  EXPECT_EQ(best.text, "a");
  EXPECT_NEAR(best.score, std::log(0.64), 1e-6);
}

TEST(Decoder, AStreamOutlivesItsDecoderAndItsOptions) {
  Stream stream = Decoder({.tokens = Tokens({"<blk>", "a"})})
                      .stream({.hotwords = std::vector<Hotword>{{"a", 1}}});
  stream.feed(Matrix(two_frames().data(), {2, 2}));
  EXPECT_THAT(stream.finish(), ElementsAre(says("a")));
}

TEST(Decoder, CanBeStopped) {
  std::stop_source stop;  // NOLINT(misc-const-correctness): only libstdc++ lets a const one stop
  const Context context{.stop = stop.get_token(), .progress = [&](double) { stop.request_stop(); }};
  const Scores endless(two_frames().data(), {1, 2'000'000'000, 2}, {0, 0, 1});
  EXPECT_THROW(Decoder({.tokens = Tokens({"<blk>", "a"})}).decode(endless, {}, {}, context),
               Cancelled);
}

}  // namespace
}  // namespace pathsum
