// The sorting that the automata's algorithms share.
#include "fsa/sorting.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "pathsum/algebra.h"

namespace pathsum::detail {
namespace {

TEST(Sorting, StopsPartWayWhenAsked) {
  constexpr int kCount = 200'003;
  std::vector<std::int64_t> items(kCount);
  for (std::int64_t at = 0; at < kCount; ++at) items[at] = at * 7919 % kCount;
  std::stop_source
      source;  // NOLINT(misc-const-correctness): request_stop is const only in libstdc++
  const Context context{.stop = source.get_token()};
  const auto sort = [&](const Task& task) {
    source.request_stop();
    stoppable_sort(items, task);
  };
  EXPECT_THROW(run_task(Call("sort", context), 0, sort), Cancelled);
  EXPECT_FALSE(std::ranges::is_sorted(items));
}

TEST(Sorting, PutsABorrowedAutomatonsEpsilonFirst) {
  const std::array<Arc, 3> arcs{{{0, 0, 0, 0}, {0, 1, kFinal, 0}, {0, 0, 5, 0}}};
  const std::array<std::int64_t, 2> states{0, 2};
  const std::array<std::int64_t, 3> offsets{0, 3, 3};
  const Fsa sorted = arc_sort(Fsa::borrow(
      {.arcs = arcs, .state_offsets = states, .arc_offsets = offsets, .epsilon = 5}, nullptr));
  std::vector<Label> labels;
  for (const Arc& arc : sorted.view().arcs) labels.push_back(arc.label);
  EXPECT_THAT(labels, testing::ElementsAre(5, 0, kFinal));
}

}  // namespace
}  // namespace pathsum::detail
