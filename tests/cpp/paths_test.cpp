// The C++ interface of paths.h. The arithmetic is tested from Python.
#include "pathsum/paths.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

namespace {

using pathsum::Arc;
using pathsum::ArgumentError;
using pathsum::Fsa;
using pathsum::kFinal;
using pathsum::ScoredPath;
using pathsum::Semiring;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Label 0 any number of times, and then label 5.
Fsa loop() {
  const std::array<Arc, 3> arcs{{{0, 0, 0, -1}, {0, 1, 5, -2}, {1, 2, kFinal, 0}}};
  return Fsa::from_arcs(arcs);
}

TEST(TotalScore, TakesScoresAndGivesAGradientForABatch) {
  const Fsa batch = Fsa::batch(std::array{Fsa(), loop()});
  const std::vector<double> scores{std::log(0.75), 1, 2};
  std::vector<float> gradient(3, -1);
  EXPECT_THAT(total_score(batch, {.scores = scores, .gradient = gradient}),
              ElementsAre(-INFINITY, DoubleNear(3 + std::log(4), 1e-14)));
  EXPECT_THAT(gradient, ElementsAre(3, 1, 1));
  EXPECT_EQ(total_score(batch, {.semiring = Semiring::tropical, .gradient = gradient})[1], -2);
  EXPECT_THAT(gradient, ElementsAre(0, 1, 1));
}

TEST(TotalScore, RefusesWrongArrays) {
  std::vector<float> two(2);
  std::vector<int> integers(3);
  EXPECT_THAT([&] { total_score(loop(), {.gradient = two}); },
              ThrowsMessage<ArgumentError>(HasSubstr("2 elements, but there are 3 arcs")));
  EXPECT_THAT([&] { total_score(loop(), {.scores = integers}); },
              ThrowsMessage<pathsum::TypeError>(HasSubstr("scores is int32")));
}

TEST(Paths, AreListedBestFirst) {
  EXPECT_THAT(list_paths(shortest_paths(push(loop()), 2))[0],
              ElementsAre(ScoredPath{{5}, {5}, -2}, ScoredPath{{0, 5}, {0, 5}, -3}));
  pathsum::ArcMaps maps;
  prune(loop(), 0.5, {.arc_maps = &maps});
  EXPECT_THAT(maps[0].arcs, ElementsAre(1, 2));
}

TEST(Paths, HeedABorrowedAutomatonsEpsilon) {
  const Fsa owner = loop();
  pathsum::FsaView view = owner.view();
  view.epsilon = 0;
  const Fsa borrowed = Fsa::borrow(view);
  EXPECT_THAT(list_paths(borrowed, 2)[0][1].labels, ElementsAre(5));
  const Fsa removed = remove_epsilon(borrowed, {.semiring = Semiring::log});
  ASSERT_EQ(removed.num_arcs(), 2);
  EXPECT_NEAR(removed.view().arcs[0].score, -2 - std::log1p(-std::exp(-1)), 1e-6);
}

}  // namespace
