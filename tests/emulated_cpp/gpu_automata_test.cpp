// What only C++ can ask of the operations on a GPU. It runs on the emulator.
#include <gmock/gmock.h>

#include <array>
#include <stop_token>
#include <vector>

#include "on_gpu.h"
#include "pathsum/algebra.h"
#include "pathsum/builders.h"
#include "pathsum/paths.h"

namespace pathsum {
namespace {

TEST(GpuAutomata, ArcMapsComeToTheHostUnlessTheyMayStay) {
  const Fsa a = ctc_topology(4);
  const Fsa b = linear_fsa(Targets{{1, 2}, {3}});
  ArcMaps expected;
  ArcMaps maps{{}, {.may_stay_on_gpu = true}};
  EXPECT_EQ(compose(a.to(kGpu), b.to(kGpu), {&maps}), compose(a, b, {&expected}));
  EXPECT_EQ(maps[0].arcs, expected[0].arcs);
  EXPECT_EQ(maps[0].on_gpu, nullptr);
  EXPECT_THAT(maps[1].arcs, testing::IsEmpty());
  std::vector<std::int64_t> copy(expected[1].arcs.size());
  detail::gpu::copy_and_wait(copy.data(), maps[1].on_gpu.get(), copy.size() * sizeof(copy[0]), kGpu,
                             nullptr);
  EXPECT_EQ(copy, expected[1].arcs);

  union_of(a.to(kGpu), b.to(kGpu), {&maps});
  EXPECT_EQ(maps[1].on_gpu, nullptr);
  EXPECT_THAT(maps[1].arcs, testing::Not(testing::IsEmpty()));
}

TEST(GpuAutomata, BuildersTakeConcatenatedTargets) {
  const auto ids = on_gpu<std::int64_t>({1, 1, 2, 3});
  const auto lengths = on_gpu<std::int32_t>({3, 0, 1});
  const Targets targets = Targets::concatenated({ids.get(), DType::int64, {4}, kGpu},
                                                {lengths.get(), DType::int32, {3}, kGpu});
  const Targets lists{{1, 1, 2}, {}, {3}};
  EXPECT_EQ(ctc_graph(targets).device(), kGpu);
  EXPECT_EQ(ctc_graph(targets), ctc_graph(lists));
  EXPECT_EQ(linear_fsa(targets), linear_fsa(lists));
  EXPECT_EQ(linear_fsa(targets, {.device = Device::cpu()}).device(), Device::cpu());
  EXPECT_EQ(linear_fsa(targets, {.device = Device::cuda(1)}).device(), Device::cuda(1));
}

TEST(GpuAutomata, ABorrowedAutomatonKeepsItsEpsilon) {
  const std::array<Arc, 4> arcs{{{0, 1, 5, -1}, {0, 0, 3, -2}, {0, 1, 0, -3}, {1, 2, kFinal, 0}}};
  const std::array<std::int64_t, 2> states{0, 3};
  const std::array<std::int64_t, 4> offsets{0, 3, 4, 4};
  const Fsa a =
      Fsa::borrow({.arcs = arcs, .state_offsets = states, .arc_offsets = offsets, .epsilon = 5});
  EXPECT_EQ(arc_sort(a.to(kGpu)), arc_sort(a));
  EXPECT_EQ(compose(a.to(kGpu), a.to(kGpu)), compose(a, a));
}

TEST(GpuAutomata, ArraysMustBeOnTheHostOrBesideTheAutomaton) {
  const auto block = on_gpu<float>({0, 0});
  const Vector scores(block.get(), DType::float32, {2}, kGpu);
  const Fsa elsewhere = linear_fsa({7}).to(Device::cuda(1));
  EXPECT_THAT([&] { total_score(elsewhere, {.scores = scores}); },
              testing::ThrowsMessage<ArgumentError>(
                  testing::HasSubstr("scores is on cuda:0, but the automaton is on cuda:1")));
  EXPECT_THROW(elsewhere.with_scores(scores), ArgumentError);
}

TEST(GpuAutomata, ACompositionStopsBetweenItsTries) {
  const Fsa a = closure(linear_fsa(std::vector<Label>(17, 1))).to(kGpu);
  const Fsa b = closure(linear_fsa(std::vector<Label>(19, 1))).to(kGpu);
  std::stop_source source;
  const auto allocator = [&](std::size_t bytes, Device device) {
    source.request_stop();
    return detail::gpu::allocate(bytes, device);
  };
  EXPECT_THROW(intersect(a, b, {}, {.allocator = allocator, .stop = source.get_token()}),
               Cancelled);
}

}  // namespace
}  // namespace pathsum
