// Running a search, whose steps must follow one another, on each member of a batch.
//
// A member's block takes step after step inside one launch. It stops at a step that is too wide for
// it, which the next launch shares among all of the GPU's blocks, and the launch after that goes
// on. So no block ever waits for another. What counts as wide doubles each time that the host
// looks, which bounds the launches by the log of the widest step, however many steps there are.
//
// A search has:
//   Cursor                               a member's progress, of which each thread has a copy
//   advance(member, cursor, shared)      the whole block moves it on, from `Cursor{}` at first
//   width(cursor)                        the items in the next step, or kFinished
//   step(member, cursor, crew, shared)   must give the same result whatever the crew
#pragma once

#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "fsa/cuda/job.cuh"

namespace pathsum::detail::gpu::automata {

inline constexpr Index kFinished = -1;
inline constexpr int kLeastStepThreads = 64;
inline constexpr int kMostStepThreads = 512;

using StepShared = PerWarp<std::int64_t>;

/// The blocks that share a step.
struct Crew {
  Index block;
  Index blocks;

  template <class Action>
  PATHSUM_DEVICE void each(Index count, Action action) const {
    const auto stride = static_cast<unsigned>(blocks * thread_count());
    const auto first = static_cast<unsigned>(block * thread_count() + thread_index());
    const auto end = static_cast<unsigned>(count);
    for (unsigned at = first; at < end; at += stride) {
      action(static_cast<Index>(at));
    }
  }
};

/// The members that have stopped at a wide step, in any order.
struct Paused {
  Index* count;
  Index* members;
};

template <class Search>
struct StepAlone {
  static constexpr int kMaxThreads = kMostStepThreads;
  using Shared = StepShared;
  using Cursor = typename Search::Cursor;

  Search search;
  Cursor* cursors;
  Paused resumed;  ///< null at the start, when every member has a block
  Paused paused;
  std::int64_t widest;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    auto member = static_cast<Index>(block_index());
    Cursor cursor{};
    if (resumed.count != nullptr) {
      if (member >= *resumed.count) return;
      member = resumed.members[member];
      cursor = cursors[member];
    }
    Index width = kFinished;
    while (true) {
      search.advance(member, cursor, shared);
      __syncthreads();
      width = search.width(cursor);
      if (width == kFinished || width > widest) break;
      search.step(member, cursor, Crew{0, 1}, shared);
      __syncthreads();
    }
    if (thread_index() != 0) return;
    cursors[member] = cursor;
    if (width != kFinished) paused.members[atomicAdd(paused.count, 1)] = member;
  }
};

template <class Search>
struct StepTogether {
  static constexpr int kMaxThreads = kMostStepThreads;
  using Shared = StepShared;
  using Cursor = typename Search::Cursor;

  Search search;
  const Cursor* cursors;
  Paused paused;
  Index* next_count;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const auto block = static_cast<Index>(block_index());
    const auto blocks = static_cast<Index>(gridDim.x);
    if (block == 0 && thread_index() == 0) *next_count = 0;
    const Index count = *paused.count;
    if (count == 0) return;
    const Index crews = min_of(count, blocks);
    const Index first = block % crews;
    const Crew crew{block / crews, (blocks - first + crews - 1) / crews};
    for (Index at = first; at < count; at += crews) {
      const Index member = paused.members[at];
      const Cursor cursor = cursors[member];
      search.step(member, cursor, crew, shared);
    }
  }
};

/// Runs the search to its end, and returns each member's last cursor. `size` is a guess at the arcs
/// of all the members, by which small ones get small blocks.
template <class Search>
const typename Search::Cursor* run_steps(Scratch& scratch, const Search& search, Index members,
                                         std::int64_t size) {
  constexpr std::int64_t kFirstWidest = 4096;
  constexpr int kFirstRounds = 8;
  constexpr int kMostRounds = 128;
  constexpr int kThreadsPerMultiprocessor = 1024;
  const Job& job = scratch.job();
  const std::int64_t each = size / max_of(members, 1);
  const int threads = each <= 512 ? kLeastStepThreads : each <= 8192 ? 128 : kMostStepThreads;
  const int grid = job.multiprocessors() * (kThreadsPerMultiprocessor / threads);

  auto* cursors = scratch.take<typename Search::Cursor>(members);
  auto* lists = scratch.zeros<Index>(2 * (std::int64_t{members} + 1));
  Paused paused{lists, lists + 2};
  Paused next{lists + 1, lists + 2 + members};
  std::int64_t widest = kFirstWidest;
  job.queue().launch(members, threads, StepAlone<Search>{search, cursors, {}, paused, widest});
  for (int rounds = kFirstRounds;; rounds = min_of(2 * rounds, kMostRounds), widest *= 2) {
    const Index unfinished = job.read(paused.count);
    if (unfinished == 0) return cursors;
    job.check_for_stop();
    for (int round = 0; round < rounds; ++round) {
      job.queue().launch(grid, threads, StepTogether<Search>{search, cursors, paused, next.count});
      job.queue().launch(unfinished, threads,
                         StepAlone<Search>{search, cursors, paused, next, widest});
      std::swap(paused, next);
    }
  }
}

/// Running sums of a step's items, in their order. A crew sums within tiles of a block's size, and
/// `advance` then sums the tiles.
struct RunningSums {
  std::int64_t* within_tiles;
  std::int64_t* tiles;

  /// `count` must be a multiple of kLeastStepThreads, as must the offsets given to `from`.
  static RunningSums take(Scratch& scratch, std::int64_t count) {
    return {scratch.take<std::int64_t>(count),
            scratch.take<std::int64_t>(count / kLeastStepThreads)};
  }
  PATHSUM_DEVICE RunningSums from(std::int64_t offset) const {
    return {within_tiles + offset, tiles + offset / kLeastStepThreads};
  }

  template <class ValueOf>
  PATHSUM_DEVICE void add(Index count, Crew crew, StepShared& shared, ValueOf value_of) const {
    for (Index tile = crew.block; tile * thread_count() < count; tile += crew.blocks) {
      const Index at = tile * thread_count() + thread_index();
      const auto sums = block_prefix_sum<std::int64_t>(at < count ? value_of(at) : 0, shared);
      if (at < count) within_tiles[at] = sums.before;
      if (thread_index() == 0) tiles[tile] = sums.total;
    }
  }

  /// Returns the total of at least one item.
  PATHSUM_DEVICE std::int64_t finish(Index count, StepShared& shared) const {
    if (count <= thread_count()) return tiles[0];
    const Index tile_count = (count - 1) / thread_count() + 1;
    std::int64_t total = 0;
    for (Index first = 0; first < tile_count; first += thread_count()) {
      const Index tile = first + thread_index();
      const auto sums = block_prefix_sum<std::int64_t>(tile < tile_count ? tiles[tile] : 0, shared);
      if (tile < tile_count) tiles[tile] = total + sums.before;
      total += sums.total;
    }
    return total;
  }

  PATHSUM_DEVICE std::int64_t before(Index item) const {
    return within_tiles[item] + (item < thread_count() ? 0 : tiles[item / thread_count()]);
  }
  /// The item that takes the running sum past `unit`.
  PATHSUM_DEVICE Index item_holding(Index count, std::int64_t unit) const {
    return count_leading(count, [&](Index item) { return before(item) <= unit; }) - 1;
  }
};

}  // namespace pathsum::detail::gpu::automata
