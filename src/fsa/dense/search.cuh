// The dense intersection's two passes on a GPU. A block takes a segment through all of its frames.
//
// The order of a layer's tokens depends on that of the threads, but nothing else does: they meet
// only in integer atomics, and the lattice's arcs are sorted afterwards.
#pragma once

#include <cstdint>

#include "core/cuda/collectives.cuh"
#include "core/float_order.h"
#include "fsa/cuda/job.cuh"
#include "fsa/dense/dense.h"
#include "fsa/graph.h"

namespace pathsum::detail::gpu::automata {

inline constexpr int kMostDenseThreads = 512;

/// A segment, and its share of each array.
struct DenseMember {
  std::int64_t graph;
  std::int64_t first_row;
  std::int64_t first_start;
  std::int64_t first_token;
  std::int64_t first_slot;
  Index first_layer;
  Index frames;
  Index start_count;
  Index room;   ///< for its tokens
  Index width;  ///< for those of one layer
  float beam;

  /// The last holds only the end of the one before.
  PATHSUM_INLINE std::int64_t layers() const { return std::int64_t{frames} + 3; }
  /// Each thread may add one token too many before it stops, and the table must not fill.
  PATHSUM_INLINE std::int64_t slots() const { return 2 * std::int64_t{width} + kMostDenseThreads; }
};

struct DenseOutcome {
  enum Status : std::int32_t { done, too_long, too_wide, needs_host };  // NOLINT(*-enum-*)

  std::int64_t links;
  Status status;
  /// The layer that the pass back starts from. That of the frame count means ending by state.
  Index last_layer;
  Index reached;  ///< the frames that were searched
  float beam;
};

struct DenseArrays {
  struct Layer {
    Index first;
    float best;
  };

  const Arc* arcs;
  const std::int64_t* state_offsets;
  const std::int64_t* arc_offsets;
  const float* rows;
  std::int64_t columns;
  dense::Pruning pruning;
  const DenseMember* members;
  const dense::Start* starts;

  Layer* layers;
  /// For each token.
  State* states;
  float* scores;
  int* slacks;  ///< a float's bits, which rise with it
  unsigned* slots;
  /// For each slot of the tables, 0 if it is empty: its state plus 1, and a score or a token.
  Index* keys;
  unsigned* values;

  PATHSUM_DEVICE const std::int64_t* offsets_of(const DenseMember& member) const {
    return arc_offsets + state_offsets[member.graph];
  }
  PATHSUM_DEVICE const float* row(const DenseMember& member, Index frame) const {
    return rows + (member.first_row + frame) * columns;
  }
};

struct DenseShared {
  PerWarp<std::int64_t> sums;
  PerWarp<float> maxima;
  /// For a tile of tokens: the arcs of those before each, and where its own start, less that.
  std::int64_t arcs_before[kMostDenseThreads];
  std::int64_t shifts[kMostDenseThreads];
  unsigned count;
};

/// One block's view of its member. The whole block calls each function.
class DenseBlock {
 public:
  PATHSUM_DEVICE DenseBlock(const DenseArrays& all, DenseShared& shared)
      : all_(all),
        member_(all.members[block_index()]),
        shared_(shared),
        offsets_(all.offsets_of(member_)),
        graph_states_(all.state_offsets[member_.graph + 1] - all.state_offsets[member_.graph]) {}

  PATHSUM_DEVICE DenseOutcome search() const {
    DenseOutcome outcome{0, DenseOutcome::done, member_.frames, 0, member_.beam};
    const Index start_count = graph_states_ == 0 ? 0 : member_.start_count;
    each(0, start_count, [&](Index token) {
      state(token) = all_.starts[member_.first_start + token].state;
      score(token) = all_.starts[member_.first_start + token].score;
      slack(token) = kEndlessSlack;
    });
    if (thread_index() == 0) {
      layer(0) = {0, 0};
      layer(1).first = start_count;
      shared_.count = static_cast<unsigned>(start_count);
    }
    __syncthreads();
    const Index steps = member_.frames + (all_.pruning.ending == dense::Ending::open ? 0 : 1);
    for (; outcome.reached < steps; ++outcome.reached) {
      const Index frame = outcome.reached;
      const Index active = layer(frame + 1).first - layer(frame).first;
      if (active > 0) {
        outcome.beam = all_.pruning.next_beam(outcome.beam, active, member_.frames - frame);
      }
      outcome.status = step(frame, outcome.beam);
      if (outcome.status != DenseOutcome::done) return outcome;
    }
    outcome.last_layer = end_paths();
    std::int64_t links = 0;
    look_back(outcome.last_layer, true, [&](Index, Index, std::int64_t) { ++links; });
    outcome.links = block_fold<Sum>(links, shared_.sums);
    return outcome;
  }

  /// Calls `on_link(frame, token, item)` for each arc of the lattice. The item is an arc of the
  /// graph, or a state that ends without one. The slacks are found the first time.
  template <class OnLink>
  PATHSUM_DEVICE void look_back(Index last_layer, bool is_first_time, OnLink on_link) const {
    if (last_layer == member_.frames) {
      each_in(last_layer, [&](Index token) {
        if (survives(token)) on_link(last_layer, token, state(token));
      });
    }
    for (Index frame = last_layer - 1; frame >= 0; --frame) {
      each_in(frame + 1, [&](Index token) {
        if (!survives(token)) return;
        slot(token) = claim(state(token)).slot;
        value(slot(token)) = static_cast<unsigned>(token);
      });
      __syncthreads();
      const auto is_wanted = [&](Index token) { return is_first_time || survives(token); };
      for_arcs(frame, is_wanted, [&](Index token, std::int64_t arc) {
        const Index next = find(all_.arcs[arc].destination);
        if (next == kNone) return;
        const float through =
            bit_cast<float>(slack(next)) + (score(next) - after(frame, token, arc));
        if (!(through < all_.pruning.output_beam)) return;
        if (is_first_time) atomicMin(&slack(token), bit_cast<int>(through));
        on_link(frame, token, arc - offsets_[0]);
      });
      each_in(frame + 1, [&](Index token) {
        if (survives(token)) release(slot(token));
      });
      __syncthreads();
    }
  }

 private:
  static constexpr int kEndlessSlack = 0x7f800000;  // the bits of infinity

  struct Claim {
    unsigned slot;
    bool is_new;
  };

  PATHSUM_DEVICE DenseArrays::Layer& layer(Index at) const {
    return all_.layers[member_.first_layer + at];
  }
  PATHSUM_DEVICE State& state(Index token) const {
    return all_.states[member_.first_token + token];
  }
  PATHSUM_DEVICE float& score(Index token) const {
    return all_.scores[member_.first_token + token];
  }
  PATHSUM_DEVICE int& slack(Index token) const { return all_.slacks[member_.first_token + token]; }
  PATHSUM_DEVICE unsigned& slot(Index token) const {
    return all_.slots[member_.first_token + token];
  }
  PATHSUM_DEVICE Index& key(unsigned at) const { return all_.keys[member_.first_slot + at]; }
  PATHSUM_DEVICE unsigned& value(unsigned at) const { return all_.values[member_.first_slot + at]; }

  PATHSUM_DEVICE bool survives(Index token) const {
    return bit_cast<float>(slack(token)) < all_.pruning.output_beam;
  }
  PATHSUM_DEVICE float after(Index frame, Index token, std::int64_t arc) const {
    return dense::score_after(score(token) - layer(frame).best, all_.arcs[arc],
                              all_.row(member_, frame));
  }

  /// An integer above 0 that rises with the float, and the float again.
  static PATHSUM_DEVICE unsigned ordered(float number) {
    return static_cast<unsigned>(to_ordered(number)) ^ 1U << 31;
  }
  static PATHSUM_DEVICE float unordered(unsigned bits) {
    return from_ordered<float>(static_cast<std::int32_t>(bits ^ 1U << 31));
  }

  PATHSUM_DEVICE unsigned home_of(State wanted) const {
    const auto number = static_cast<unsigned>(wanted);
    if (graph_states_ <= member_.slots()) return number;
    const unsigned hash = number * 0x9e3779b1U;
    return static_cast<unsigned>((Word{hash} * member_.slots()) >> 32);
  }
  PATHSUM_DEVICE unsigned following(unsigned at) const {
    return at + 1 == member_.slots() ? 0 : at + 1;
  }
  PATHSUM_DEVICE Claim claim(State wanted) const {
    for (unsigned at = home_of(wanted);; at = following(at)) {
      const Index known = atomicCAS(&key(at), 0, wanted + 1);
      if (known == 0 || known == wanted + 1) return {at, known == 0};
    }
  }
  PATHSUM_DEVICE Index find(State wanted) const {
    for (unsigned at = home_of(wanted); key(at) != 0; at = following(at)) {
      if (key(at) == wanted + 1) return static_cast<Index>(value(at));
    }
    return kNone;
  }
  PATHSUM_DEVICE void release(unsigned at) const {
    key(at) = 0;
    value(at) = 0;
  }

  template <class Action>
  static PATHSUM_DEVICE void each(Index first, Index end, Action action) {
    for (Index at = first + thread_index(); at < end; at += thread_count()) action(at);
  }
  template <class Action>
  PATHSUM_DEVICE void each_in(Index at, Action action) const {
    each(layer(at).first, layer(at + 1).first, action);
  }

  /// Shares out the arcs of a layer's tokens, one to a thread, and ends with a barrier.
  template <class IsWanted, class Action>
  PATHSUM_DEVICE void for_arcs(Index frame, IsWanted is_wanted, Action action) const {
    const Index end = layer(frame + 1).first;
    for (Index first = layer(frame).first; first < end; first += thread_count()) {
      const Index token = first + thread_index();
      const bool counts = token < end && is_wanted(token);
      const std::int64_t begin = counts ? offsets_[state(token)] : 0;
      const std::int64_t degree = counts ? offsets_[state(token) + 1] - begin : 0;
      // Its barriers also keep these writes from the readers of the tile before.
      const auto sums = block_prefix_sum(degree, shared_.sums);
      shared_.arcs_before[thread_index()] = sums.before;
      shared_.shifts[thread_index()] = begin - sums.before;
      __syncthreads();
      for (std::int64_t at = thread_index(); at < sums.total; at += thread_count()) {
        const Index owner = row_holding(shared_.arcs_before, thread_count(), at);
        action(first + owner, shared_.shifts[owner] + at);
      }
    }
    __syncthreads();
  }

  PATHSUM_DEVICE DenseOutcome::Status step(Index frame, float beam) const {
    const auto all_tokens = [](Index) { return true; };
    float best = kImpossible;
    for_arcs(frame, all_tokens, [&](Index token, std::int64_t arc) {
      const bool is_sound = dense::has_column(all_.arcs[arc], all_.columns);
      best = max_of(is_sound ? after(frame, token, arc) : kInfinity<float>, best);
    });
    best = block_fold<Max>(best, shared_.maxima);
    if (best == kInfinity<float>) return DenseOutcome::needs_host;

    const float cutoff = dense::cutoff_for(best, beam);
    const Index first = layer(frame + 1).first;
    const auto most = static_cast<unsigned>(first + min_of(member_.width, member_.room - first));
    bool is_full = false;
    for_arcs(frame, all_tokens, [&](Index token, std::int64_t arc) {
      const float reached = after(frame, token, arc);
      if (is_full || !(reached >= cutoff)) return;
      const Claim claimed = claim(all_.arcs[arc].destination);
      atomicMax(&value(claimed.slot), ordered(reached));
      if (!claimed.is_new) return;
      const unsigned added = atomicAdd(&shared_.count, 1U);
      is_full = added >= most;
      if (!is_full) slot(static_cast<Index>(added)) = claimed.slot;
    });
    if (shared_.count > most) {
      return member_.width < member_.room - first ? DenseOutcome::too_wide : DenseOutcome::too_long;
    }
    const auto end = static_cast<Index>(shared_.count);
    each(first, end, [&](Index token) {
      state(token) = key(slot(token)) - 1;
      score(token) = unordered(value(slot(token)));
      slack(token) = kEndlessSlack;
      release(slot(token));
    });
    if (thread_index() == 0) {
      layer(frame + 1).best = best;
      layer(frame + 2).first = end;
    }
    __syncthreads();
    return DenseOutcome::done;
  }

  /// Gives the last layer its slacks, and returns which it is.
  PATHSUM_DEVICE Index end_paths() const {
    const dense::Ending ending = all_.pruning.ending;
    const Index frames = member_.frames;
    if (ending != dense::Ending::open) {
      int is_reached = 0;
      each_in(frames + 1, [&](Index token) {
        if (state(token) + 1 != graph_states_) return;
        slack(token) = 0;
        is_reached = 1;
      });
      if (__syncthreads_or(is_reached) != 0 || ending == dense::Ending::final) return frames + 1;
    }
    each_in(frames, [&](Index token) {
      const float lag = layer(frames).best - score(token);
      slack(token) = ending == dense::Ending::open ? 0 : bit_cast<int>(lag);
    });
    __syncthreads();
    return frames;
  }

  const DenseArrays& all_;
  const DenseMember member_;
  DenseShared& shared_;
  const std::int64_t* offsets_;
  std::int64_t graph_states_;
};

/// Searches, and counts each lattice's arcs.
struct DenseSearch {
  static constexpr int kMaxThreads = kMostDenseThreads;
  using Shared = DenseShared;

  DenseArrays all;
  DenseOutcome* outcomes;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    const DenseOutcome outcome = DenseBlock(all, shared).search();
    if (thread_index() == 0) outcomes[block_index()] = outcome;
  }
};

/// The lattices' arcs. A key is a layer, counted over the members, and an item of `look_back`.
struct DenseLinks {
  const Index* starts;  ///< [members + 1]
  std::uint64_t* keys;
  Index* tokens;

  static PATHSUM_DEVICE std::uint64_t key_of(Index layer, std::int64_t item) {
    return static_cast<std::uint64_t>(layer) << 32 | static_cast<std::uint64_t>(item);
  }
};

/// Lists the arcs that were counted, in no fixed order.
struct DenseListing {
  static constexpr int kMaxThreads = kMostDenseThreads;
  using Shared = DenseShared;

  DenseArrays all;
  const DenseOutcome* outcomes;
  DenseLinks links;

  PATHSUM_DEVICE void operator()(Shared& shared) const {
    if (thread_index() == 0) shared.count = static_cast<unsigned>(links.starts[block_index()]);
    __syncthreads();
    const Index first_layer = all.members[block_index()].first_layer;
    const auto list = [&](Index frame, Index token, std::int64_t item) {
      const unsigned place = atomicAdd(&shared.count, 1U);
      links.keys[place] = DenseLinks::key_of(first_layer + frame, item);
      links.tokens[place] = token;
    };
    DenseBlock(all, shared).look_back(outcomes[block_index()].last_layer, false, list);
  }
};

}  // namespace pathsum::detail::gpu::automata
