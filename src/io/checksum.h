// The CRC-32 of gzip, zip and zlib.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/task.h"

namespace pathsum::detail {

std::uint32_t crc_of(std::string_view bytes);

/// Of the pieces end to end, on the call's threads.
std::uint32_t crc_of(std::span<const std::string_view> pieces, const Task& task);

}  // namespace pathsum::detail
