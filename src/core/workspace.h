// A call's working memory, and the memory that it leaves behind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/arena.h"
#include "core/call.h"

namespace pathsum::detail {

/// Uninitialised memory from the caller's allocator, aligned for an Arena.
class Workspace {
 public:
  /// What a workspace takes beyond the bytes asked for.
  static constexpr std::int64_t kOverhead = kArenaAlignment;

  /// Throws a LimitError if the memory is not to be had.
  Workspace(const Call& call, std::int64_t bytes, Device device);

  std::byte* data() const { return data_; }

 private:
  std::shared_ptr<void> block_;
  std::byte* data_;
};

/// Memory for `what`, a noun phrase, that outlasts the call and so cannot come from its allocator.
/// Throws a LimitError if it is not to be had.
std::shared_ptr<void> allocate_lasting(const Call& call, std::int64_t bytes, Device device,
                                       const char* what);

/// Asks for huge pages under a large host array that is about to be written for the first time.
/// Faulting in small pages costs several times as much as writing them.
void advise_huge_pages(void* first, std::int64_t bytes);
void advise_huge_pages(const MutableScores& array);

}  // namespace pathsum::detail
