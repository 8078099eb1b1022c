// What only C++ can ask of the search on a GPU. It runs on the emulator.
#include <gmock/gmock.h>

#include <array>
#include <vector>

#include "emulator.h"
#include "on_gpu.h"
#include "pathsum/decoder.h"
#include "pathsum/error.h"

namespace pathsum {
namespace {

/// Two utterances of two frames: "ab" and "b".
std::vector<float> logits() { return {0, 9, 0, 0, 0, 9, 0, 0, 9, 9, 0, 0}; }
Decoder letters() { return Decoder({.tokens = Tokens({"<blk>", "a", "b"})}); }

TEST(GpuDecoder, UsesTheCallersStreamAndAllocator) {
  const auto block = on_gpu(logits());
  const Scores scores(block.get(), DType::float32, {2, 2, 3}, kGpu);
  const Decoder decoder = letters();
  decoder.decode(scores, {}, {.from_logits = true});

  int stream = 0;
  std::int64_t most_lent = 0;
  const Context context{.stream = &stream, .allocator = [&](std::size_t bytes, Device device) {
                          most_lent = std::max(most_lent, static_cast<std::int64_t>(bytes));
                          return detail::gpu::allocate(bytes, device);
                        }};
  emulator::take_activity();
  const std::int64_t before = emulator::take_activity().peak_bytes;
  const auto results = decoder.decode(scores, {}, {.from_logits = true}, context);
  EXPECT_EQ(results[0][0].text, "ab");
  EXPECT_EQ(results[1][0].text, "b");
  const emulator::Activity activity = emulator::take_activity();
  EXPECT_EQ(activity.peak_bytes - before, most_lent);
  ASSERT_EQ(activity.launches.size(), 2);
  for (const emulator::Launch& launch : activity.launches)
    EXPECT_EQ(launch.stream, reinterpret_cast<std::uintptr_t>(&stream));
}

TEST(GpuDecoder, ReportsProgressBetweenWaves) {
  const auto block = on_gpu(logits());
  const Scores scores(block.get(), DType::float32, {2, 2, 3}, kGpu);
  std::vector<double> fractions;
  const Context context{.memory_limit = 12'000,
                        .progress = [&](double done) { fractions.push_back(done); }};
  letters().decode(scores, {}, {.from_logits = true}, context);
  EXPECT_THAT(fractions, testing::Contains(0.5));
}

TEST(GpuDecoder, StreamsOutliveAnAllocatorThatFails) {
  const auto block = on_gpu(logits());
  const Scores chunks(block.get(), DType::float32, {2, 2, 3}, kGpu);
  const Decoder decoder = letters();
  Stream first = decoder.stream({.from_logits = true});
  Stream second = decoder.stream({.from_logits = true});
  const std::array streams{&first, &second};
  const Context failing{.allocator = [](std::size_t, Device) { return nullptr; }};
  EXPECT_THROW(decoder.feed(streams, chunks, {}, failing), LimitError);
  decoder.feed(streams, chunks);
  const std::array lengths{1, 2};
  decoder.feed(streams, chunks, lengths);
  EXPECT_EQ(first.finish()[0].text, "aba");
  EXPECT_EQ(second.finish()[0].text, "bb");
}

TEST(GpuDecoder, StreamsKeepEveryPathIfTheirWaveCannotBeAllocated) {
  const std::vector<float> ties(std::size_t{8} * 3);
  const auto block = on_gpu(logits());
  const Decoder decoder = letters();
  Stream refused = decoder.stream({.nbest = 50, .from_logits = true});
  Stream untouched = decoder.stream({.nbest = 50, .from_logits = true});
  for (Stream* stream : {&refused, &untouched}) stream->feed({ties.data(), {8, 3}});
  int allocations = 0;
  // The limit has room for fewer paths than the stream holds, and only the check gets memory.
  const Context failing{.memory_limit = 12'000, .allocator = [&](std::size_t bytes, Device device) {
                          return allocations++ == 0 ? detail::gpu::allocate(bytes, device)
                                                    : nullptr;
                        }};
  EXPECT_THROW(refused.feed({block.get(), DType::float32, {2, 3}, kGpu}, failing), LimitError);
  EXPECT_EQ(allocations, 2);
  EXPECT_EQ(refused.finish(), untouched.finish());
}

}  // namespace
}  // namespace pathsum
