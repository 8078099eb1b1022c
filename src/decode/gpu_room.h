// How much memory a GPU block gets, and how that is laid out.
#pragma once

#include <cstdint>

#include "core/arena.h"
#include "core/call.h"
#include "decode/errand.h"

namespace pathsum::detail::decode {

/// What a wave takes beyond its errands' `bytes`.
inline constexpr std::int64_t kWaveOverhead = 8 * kArenaAlignment;

/// Throws a LimitError if the limit leaves next to no room.
void check_room(const Call& call, std::int64_t memory_limit, std::int64_t classes);

/// The most that fits the memory limit, for one utterance alone. It depends on no other, so neither
/// does whether a beam is tightened. It throws as `check_room` does.
Room largest_room(const Call& call, std::int64_t memory_limit, std::int64_t classes,
                  std::int32_t max_active);

/// What is usually enough, or what `asked` has more of, as far as `largest` allows.
Room room_for(const Pruning& pruning, std::int64_t frames, const Room& asked, const Room& largest);

LegArrays lay_out(Arena& arena, const Room& room, const Dims<2>& scores);
std::int64_t most_output_bytes(const Room& room);
/// Everything that an errand adds to its wave.
std::int64_t bytes_for(const Room& room, const Dims<2>& scores);

}  // namespace pathsum::detail::decode
