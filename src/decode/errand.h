// What the host asks of one GPU block, and what the block answers. See leg.h.
#pragma once

#include <cstdint>
#include <span>

#include "decode/hotword_view.h"
#include "decode/leg.h"
#include "decode/tables.h"
#include "pathsum/array.h"

namespace pathsum::detail::decode {

/// The threads of a block, and so the least slots that a frame's table has.
inline constexpr int kThreadBits = 7;
inline constexpr int kThreads = 1 << kThreadBits;

/// A move that may survive the frame in hand.
struct Offer {
  Move move;
  double score;
  /// A node or, for an epsilon, the offer that it follows.
  std::int32_t source;

  PATHSUM_INLINE double rank() const { return score + move.ahead; }
};

struct Room {
  std::int32_t runners;
  std::int32_t offers;  ///< at one frame; at least `runners`
  std::int32_t links;   ///< at least `offers`
};

/// A block's own memory.
struct LegArrays {
  float* row;           ///< [classes]
  LiveLabel* unsorted;  ///< [classes]
  LiveLabel* live;      ///< [classes]

  Runner* runners;
  double* endings;  ///< [runners]

  Offer* offers;
  std::int32_t* table;    ///< a power of two, at least twice the offers
  std::int32_t* slot_of;  ///< [offers]
  std::int32_t* node_of;  ///< [offers]

  LatticeNode* nodes;     ///< [runners + links], since each new one has a link
  Cost* costs;            ///< for each node
  std::int32_t* numbers;  ///< for each node
  Link* links;
  std::int32_t* frame_starts;  ///< each frame's first link, and then their end
};

struct Errand {
  Matrix scores;
  bool from_logits;
  /// Whether the utterance ends with these frames, so that only whole paths need come back.
  bool is_last;
  /// Whether a frame that overflows should end the leg, for more room, or narrow its beam.
  bool can_grow;
  std::int32_t frames_before;
  std::span<const Runner> runners;
  Pruning pruning;
  HotwordView hotwords;  ///< without states if there are none
  Room room;
  LegArrays arrays;
};

enum class Stop : std::uint8_t { at_end, for_offers, for_links, at_positive_cycle };

struct Outcome {
  /// Where its runners, its new nodes and its links lie, end to end, in the output.
  std::int64_t offset;
  std::int32_t runners;
  std::int32_t new_nodes;
  std::int32_t links;
  std::int32_t frames;
  Stop stop;
  bool is_tightened;
  bool has_passed_over;
};

PATHSUM_INLINE std::int64_t output_bytes(std::int64_t runners, std::int64_t new_nodes,
                                         std::int64_t links) {
  return static_cast<std::int64_t>(runners * sizeof(Runner) + new_nodes * sizeof(LatticeNode) +
                                   links * sizeof(Link));
}

/// Everything here is on the GPU.
struct Wave {
  Tables tables;
  Weights weights;
  std::span<const Errand> errands;
  Outcome* outcomes;
  std::byte* output;
  unsigned long long* output_used;  ///< 0 at the start
};

// These only queue work. They are defined in cuda/launches.cu, or in cuda/absent.cpp.
void launch_wave(const Wave& wave, Device device, void* stream);
/// For each matrix, its first frame with a score that is NaN or +inf in float32, or else -1.
void launch_check(std::span<const Matrix> scores, std::int32_t* bad_frames, Device device,
                  void* stream);

}  // namespace pathsum::detail::decode
