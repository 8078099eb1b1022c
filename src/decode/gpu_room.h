// How much memory a GPU block gets, and how that is laid out.
#pragma once

#include <cstdint>

#include "core/arena.h"
#include "core/call.h"
#include "decode/errand.h"

namespace pathsum::detail::decode {

/// What a wave takes beyond its errands' `bytes`.
inline constexpr std::int64_t kWaveOverhead = 8 * kArenaAlignment;

/// The most that fits the memory limit, for one utterance alone. It depends on nothing else, so
/// neither does whether a beam is tightened. Throws a LimitError if that is next to nothing.
Room largest_room(const Call& call, std::int64_t memory_limit, std::int64_t classes);

/// What is usually enough, or what `asked` has more of, as far as `largest` allows.
Room room_for(const Pruning& pruning, std::int64_t frames, const Room& asked, const Room& largest);

LegArrays lay_out(Arena& arena, const Room& room, const Dims<2>& scores);
std::int64_t most_output_bytes(const Room& room);
/// Everything that an errand adds to its wave.
std::int64_t bytes_for(const Room& room, const Dims<2>& scores);

}  // namespace pathsum::detail::decode
