#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <thread>
#include <vector>

#include "pathsum/builders.h"
#include "pathsum/graph_score.h"
#include "pathsum/mmi.h"

namespace pathsum {
namespace {

using testing::FloatNear;
using testing::Pointwise;

TEST(GraphScore, WeighsEachUtterancesDerivatives) {
  // Column 0 or 1 at every frame, the second three times as likely.
  const Fsa graph =
      Fsa::from_arcs(std::vector<Arc>{{0, 0, 0, 0}, {0, 0, 1, std::log(3.0F)}, {0, 1, kFinal, 0}});
  const std::vector<float> scores(8);
  const std::vector<int> lengths{2, 1};
  const std::vector<float> weights{1, -2};
  std::vector<float> totals(2);
  std::vector<float> gradient(8);
  std::vector<float> counts(3);
  graph_score(Scores(scores.data(), {2, 2, 2}), graph, lengths,
              {totals, MutableScores(gradient.data(), {2, 2, 2}), counts}, {.weights = weights});
  EXPECT_THAT(totals, Pointwise(FloatNear(1e-6F), {std::log(16.0F), std::log(4.0F)}));
  EXPECT_THAT(gradient,
              Pointwise(FloatNear(1e-6F), {0.25, 0.75, 0.25, 0.75, -0.5, -1.5, 0.0, 0.0}));
  EXPECT_THAT(counts, Pointwise(FloatNear(1e-6F), {0, 0, -1}));
}

TEST(GraphScore, ThreadsMayShareAGraphThatIsNotYetPrepared) {
  const Fsa graph = ctc_topology(40);
  const std::vector<double> scores(400);
  std::vector<double> totals(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(totals.size());
    for (double& total : totals) {
      threads.emplace_back([&] {
        graph_score(Scores(scores.data(), {1, 10, 40}), graph, {}, {MutableVector(&total, {1})});
      });
    }
  }
  EXPECT_THAT(totals, testing::Each(testing::DoubleNear(10 * std::log(40), 1e-12)));
}

TEST(GraphScore, CanBeStopped) {
  const std::stop_source stop;
  const std::vector<float> scores(500);
  std::vector<float> totals(1);
  const Context context{.stop = stop.get_token(), .progress = [&](double) { stop.request_stop(); }};
  const Scores endless(scores.data(), {1, 10'000'000, 500}, {0, 0, 1});
  EXPECT_THROW(graph_score(endless, ctc_topology(500), {}, {totals}, {}, context), Cancelled);
}

TEST(MMILoss, IsMinusTheLogOfTheTargetsShare) {
  // One frame can say nothing, "a" or "b", which the model makes 1 : 2 : 1.
  const Fsa lm = Fsa::from_arcs(std::vector<Arc>{
      {0, 1, 1, std::numbers::ln2_v<float>}, {0, 1, 2, 0}, {0, 2, kFinal, 0}, {1, 2, kFinal, 0}});
  const MMILoss loss(Tokens({"<blk>", "a", "b"}), lm, {.trainable = true});
  const std::vector<float> scores(3);
  std::vector<float> losses(1);
  std::vector<float> gradient(3);
  std::vector<float> of_lm(loss.lm_scores().size());
  loss(Scores(scores.data(), {1, 1, 3}), {{1}}, {},
       {losses, MutableScores(gradient.data(), {1, 1, 3}), of_lm});
  EXPECT_NEAR(losses[0], std::numbers::ln2, 1e-6);
  EXPECT_THAT(gradient, Pointwise(FloatNear(1e-6F), {0.25, -0.5, 0.25}));
  EXPECT_THAT(of_lm, Pointwise(FloatNear(1e-6F), {-0.5, 0.25, 0.25, -0.25}));
}

TEST(MMILoss, RefusesOtherScoresUnlessTrainable) {
  const MMILoss loss(Tokens({"<blk>", "a"}), linear_fsa(std::vector<Label>{1}));
  const std::vector<float> scores(2);
  std::vector<float> losses(1);
  EXPECT_THAT(
      [&] { loss(Scores(scores.data(), {1, 1, 2}), {{1}}, {}, {losses}, {.lm_scores = scores}); },
      testing::ThrowsMessage<ArgumentError>(testing::HasSubstr("trainable")));
}

}  // namespace
}  // namespace pathsum
