// Asking for memory before it is needed.
#pragma once

namespace pathsum::detail {

/// GCC takes a function that only prefetches to have no effect, and drops the calls to it. The
/// empty statement is an effect.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace pathsum::detail
