// The C++ interface of the algebra and the builders. Their results are tested from Python.
#include "pathsum/algebra.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "pathsum/builders.h"

namespace {

using pathsum::Arc;
using pathsum::ArgumentError;
using pathsum::Fsa;
using pathsum::kFinal;
using pathsum::Label;
using pathsum::linear_fsa;
using pathsum::Targets;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Epsilon, 5, epsilon, in arrays where 0 is epsilon.
Fsa borrowed() {
  static constexpr std::array<Arc, 4> kArcs{
      {{0, 1, 0, -1}, {1, 2, 5, -2}, {2, 3, 0, -4}, {3, 4, kFinal, -8}}};
  static constexpr std::array<std::int64_t, 2> kStates{0, 5};
  static constexpr std::array<std::int64_t, 6> kOffsets{0, 1, 2, 3, 4, 4};
  return Fsa::borrow(
      {.arcs = kArcs, .state_offsets = kStates, .arc_offsets = kOffsets, .epsilon = 0});
}

std::vector<Label> labels_of(const Fsa& fsa) {
  std::vector<Label> labels;
  for (const Arc& arc : fsa.view().arcs) labels.push_back(arc.label);
  return labels;
}

TEST(Algebra, ComposesViewsWhoseEpsilonIsZero) {
  pathsum::ArcMaps maps;
  const Fsa result = intersect(borrowed(), borrowed(), {.arc_maps = &maps});
  EXPECT_EQ(result.view().epsilon, 0);
  EXPECT_THAT(labels_of(result), ElementsAre(0, 0, 5, 0, 0, kFinal));
  EXPECT_THAT(maps.at(0).arcs, ElementsAre(0, -1, 1, 2, -1, 3));
  EXPECT_THAT(maps.at(1).arcs, ElementsAre(-1, 0, 1, -1, 2, 3));
  EXPECT_THAT([] { compose(borrowed(), linear_fsa({5})); },
              ThrowsMessage<ArgumentError>(HasSubstr("epsilon is label 0")));
}

TEST(Algebra, NewArcsTakeTheViewsEpsilon) {
  const Fsa a = borrowed();
  EXPECT_THAT(labels_of(reverse(a)), ElementsAre(0, 0, 5, 0, kFinal));
  EXPECT_THAT(labels_of(concat(a, a)), ElementsAre(0, 5, 0, 0, 0, 5, 0, kFinal));
  EXPECT_THAT(labels_of(union_of(a, a)), ElementsAre(0, 0, 0, 5, 0, kFinal, 0, 5, 0, kFinal));
  EXPECT_THAT(labels_of(closure(a, {.plus = true})), ElementsAre(0, 5, 0, 0, 0, kFinal));
  EXPECT_THAT([&] { replace(a, a, {0}); }, ThrowsMessage<ArgumentError>(HasSubstr("not epsilon")));
}

TEST(Algebra, ReplaceTakesABatchOfParts) {
  const Fsa parts = linear_fsa(Targets{{1}, {2, 8}});
  pathsum::ArcMaps maps;
  const Fsa result = replace(linear_fsa({9}), parts, {8, 9}, {.arc_maps = &maps});
  EXPECT_THAT(maps.at(0).arcs, ElementsAre(0, 1, -1, -1, -1, -1, -1));
  EXPECT_THAT(maps.at(1).arcs, ElementsAre(-1, -1, 2, 3, 4, 0, 1));
  EXPECT_THAT([&] { replace(result, parts, {8}); },
              ThrowsMessage<ArgumentError>(HasSubstr("1 labels for 2 parts")));
  EXPECT_THAT([&] { replace(result, parts, {7, 7}); },
              ThrowsMessage<ArgumentError>(HasSubstr("both have label 7")));
}

TEST(Algebra, AStopRequestEndsAComposition) {
  std::stop_source source;
  const pathsum::Context context{.stop = source.get_token(),
                                 .progress = [&](double) { source.request_stop(); }};
  const Fsa a = closure(linear_fsa(std::vector<Label>(20'000, 1)));
  const Fsa b = closure(linear_fsa(std::vector<Label>(20'001, 1)));
  EXPECT_THROW(intersect(a, b, {}, context), pathsum::Cancelled);
}

TEST(Builders, ReadTargetsWithLengths) {
  const std::array<std::int16_t, 4> ids{1, 2, 3, 0};
  std::array lengths{2, 1};
  const Targets padded = Targets::padded({ids.data(), {2, 2}}, lengths);
  EXPECT_EQ(pathsum::ctc_graph(padded), pathsum::ctc_graph(Targets{{1, 2}, {3}}));
  EXPECT_EQ(pathsum::ctc_graph(padded)[0], pathsum::ctc_graph({1, 2}));
  EXPECT_THAT([&] { linear_fsa(Targets::concatenated(ids, lengths)); },
              ThrowsMessage<ArgumentError>(HasSubstr("add up to 3, but it holds 4")));
  lengths[1] = 3;
  EXPECT_THAT([&] { linear_fsa(padded); },
              ThrowsMessage<ArgumentError>(HasSubstr("row 1 of labels has length 3")));
}

}  // namespace
