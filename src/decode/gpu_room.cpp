#include "decode/gpu_room.h"

#include <algorithm>
#include <bit>

namespace pathsum::detail::decode {
namespace {

// The most that each adds to `bytes_for`. A link comes with a node.
constexpr std::int64_t kBytesAnOffer = 96;
constexpr std::int64_t kBytesARunner = 160;
constexpr std::int64_t kBytesALink = 96;
static_assert(kBytesAnOffer >= kBytesALink, "there must be a link for each offer");
static_assert(kBytesAnOffer >= sizeof(Offer) + 6 * sizeof(std::int32_t));

std::int64_t fixed_bytes(std::int64_t classes) {
  return kWaveOverhead + bytes_for({1, 1, 1}, {1, classes});
}

std::int32_t at_most(std::int64_t count, std::int64_t most) {
  return static_cast<std::int32_t>(std::min(count, most));
}

}  // namespace

void check_room(const Call& call, std::int64_t memory_limit, std::int64_t classes) {
  constexpr std::int64_t kFewestOffers = 16;
  const std::int64_t least =
      fixed_bytes(classes) + 2 * kFewestOffers * (kBytesAnOffer + kBytesARunner);
  if (memory_limit < least) {
    call.fail<LimitError>("a search on a GPU needs at least ", least,
                          " bytes of working memory, but memory_limit is ", memory_limit,
                          "; raise memory_limit");
  }
}

Room largest_room(const Call& call, std::int64_t memory_limit, std::int64_t classes,
                  std::int32_t max_active) {
  constexpr std::int64_t kMostOffers = 1 << 24;
  check_room(call, memory_limit, classes);
  // One half is for the links, and the other for the offers and the runners.
  const std::int64_t half = (memory_limit - fixed_bytes(classes)) / 2;
  const std::int32_t links = at_most(half / kBytesALink, 1 << 28);
  const std::int32_t pairs = at_most(half / (kBytesAnOffer + kBytesARunner), kMostOffers);
  if (max_active >= pairs) return {pairs, pairs, links};  // any offer may become a runner
  const std::int64_t offers = (half - max_active * kBytesARunner) / kBytesAnOffer;
  return {max_active, at_most(offers, kMostOffers), links};
}

Room room_for(const Pruning& pruning, std::int64_t frames, const Room& asked, const Room& largest) {
  const std::int64_t usual = std::clamp<std::int64_t>(
      std::int64_t{pruning.max_active} * (pruning.keeps_lattice ? 8 : 4), 1 << 10, 1 << 16);
  const std::int32_t offers = at_most(std::max<std::int64_t>(usual, asked.offers), largest.offers);
  const std::int32_t runners = std::min(offers, pruning.max_active);
  // In step with the frames, so that the number of prunings does not grow with them.
  const std::int64_t links = std::max<std::int64_t>(offers + 32 * (runners + frames), asked.links);
  return {runners, offers, at_most(std::min(links, frames * offers), largest.links)};
}

LegArrays lay_out(Arena& arena, const Room& room, const Dims<2>& scores) {
  const auto [frames, classes] = std::pair(scores[0], scores[1]);
  const std::int64_t nodes = std::int64_t{room.runners} + room.links;
  const std::uint64_t slots =
      std::bit_ceil(std::max<std::uint64_t>(std::uint64_t{2} * room.offers, kThreads));
  return {.row = arena.take<float>(classes),
          .unsorted = arena.take<LiveLabel>(classes),
          .live = arena.take<LiveLabel>(classes),
          .runners = arena.take<Runner>(room.runners),
          .endings = arena.take<double>(room.runners),
          .offers = arena.take<Offer>(room.offers),
          .table = arena.take<std::int32_t>(static_cast<std::int64_t>(slots)),
          .slot_of = arena.take<std::int32_t>(room.offers),
          .node_of = arena.take<std::int32_t>(room.offers),
          .nodes = arena.take<LatticeNode>(nodes),
          .costs = arena.take<Cost>(nodes),
          .numbers = arena.take<std::int32_t>(nodes),
          .links = arena.take<Link>(room.links),
          .frame_starts = arena.take<std::int32_t>(at_most(frames, room.links) + 1)};
}

std::int64_t most_output_bytes(const Room& room) {
  return output_bytes(room.runners, room.links, room.links);
}

std::int64_t bytes_for(const Room& room, const Dims<2>& scores) {
  Arena arena;
  lay_out(arena, room, scores);
  return arena.used() + most_output_bytes(room) +
         static_cast<std::int64_t>(sizeof(Errand) + sizeof(Outcome) +
                                   room.runners * sizeof(Runner));
}

}  // namespace pathsum::detail::decode
