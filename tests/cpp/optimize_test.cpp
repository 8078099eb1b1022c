// determinize and minimize through the C++ interface, with what Python cannot reach.
#include "pathsum/optimize.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace pathsum {
namespace {

using testing::ElementsAre;

TEST(Optimize, MergesPathsAndThenStates) {
  const std::vector<Arc> arcs{{0, 1, 0, -1},     {0, 2, 0, -1},     {0, 3, 1, -2},
                              {1, 4, kFinal, 0}, {2, 4, kFinal, 0}, {3, 4, kFinal, -1}};
  ArcMaps maps;
  const Fsa deterministic =
      determinize(Fsa::from_arcs(arcs), {.semiring = Semiring::log, .arc_maps = &maps});
  EXPECT_FLOAT_EQ(deterministic.view().arcs[0].score, std::log(2.0F) - 1);
  EXPECT_THAT(maps[0].offsets, ElementsAre(0, 2, 3, 5, 6));

  const Fsa minimal = minimize(deterministic, {.arc_maps = &maps});
  EXPECT_EQ(minimal.num_states(), 3);
  EXPECT_EQ(minimal.view().arcs[1], (Arc{0, 1, 1, -3}));
  EXPECT_THAT(maps[0].offsets, ElementsAre(0, 1, 2, 4));
}

TEST(Optimize, KeepsToTheEpsilonOfABorrowedAutomaton) {
  const std::vector<Arc> arcs{{0, 1, 0, -1}, {1, 2, 5, 0}, {2, 3, 6, 0}, {3, 4, kFinal, 0}};
  const std::vector<Label> outputs{0, 0, 7, kFinal};
  const std::vector<std::int64_t> state_offsets{0, 5};
  const std::vector<std::int64_t> arc_offsets{0, 1, 2, 3, 4, 4};
  const Fsa result = minimize(determinize(Fsa::borrow(
      {arcs, outputs, state_offsets, arc_offsets, /*is_transducer=*/true, false, /*epsilon=*/0})));
  EXPECT_THAT(result.view().arcs,
              ElementsAre(Arc{0, 1, 5, -1}, Arc{1, 2, 6, 0}, Arc{2, 3, kFinal, 0}));
  EXPECT_THAT(result.view().outputs, ElementsAre(7, 0, kFinal));
}

TEST(Optimize, StopsWhenAsked) {
  constexpr State kLength = 200'000;
  std::vector<Arc> arcs;
  arcs.reserve(kLength);
  for (State state = 0; state < kLength; ++state) arcs.push_back({state, state + 1, 1, 0});
  arcs.back().label = kFinal;
  const Fsa chain = Fsa::from_arcs(arcs);
  // NOLINTNEXTLINE(misc-const-correctness): request_stop is const only in libstdc++
  std::stop_source source;
  source.request_stop();
  EXPECT_THROW(determinize(chain, {}, {.stop = source.get_token()}), Cancelled);
  EXPECT_THROW(minimize(chain, {}, {.stop = source.get_token()}), Cancelled);
}

}  // namespace
}  // namespace pathsum
