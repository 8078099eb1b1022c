// One thread's share of a call whose work and memory grow as it goes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/buffer.h"
#include "core/call.h"
#include "core/parallel.h"

namespace pathsum::detail {

class Task {
 public:
  /// `member` is the automaton of a batch that the task works on, for messages.
  Task(Budget& budget, Worker& worker, std::optional<std::int64_t> member = {})
      : budget_(budget), worker_(worker), member_(member) {}

  const Call& call() const { return budget_.call(); }
  Budget& budget() const { return budget_; }

  /// `what` names the buffer if it outgrows the memory limit.
  template <class T>
  Buffer<T> buffer(const char* what, std::int64_t size = 0, const T& value = {}) const {
    return {budget_, what, size, value};
  }

  /// Every long loop calls this, with roughly its nanoseconds. It throws if the call should stop.
  PATHSUM_INLINE void advance(std::int64_t work) const { worker_.advance(work); }

  template <class Error = ArgumentError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    if (member_) call().fail<Error>("automaton ", *member_, ": ", parts...);
    call().fail<Error>(parts...);
  }

 private:
  Budget& budget_;
  Worker& worker_;
  std::optional<std::int64_t> member_;
};

/// Runs a call that is a single task, on this thread. `work` is a guess at what it will advance by.
template <class Work>
auto run_task(const Call& call, double work, Work action) {
  Budget budget(call);
  const auto run = [&](auto with_task) {
    parallel_for(call, 1, 1, work, [&](std::int64_t, Worker& worker) {
      const Task task(budget, worker);
      with_task(task);
    });
  };
  using Result = decltype(action(std::declval<const Task&>()));
  if constexpr (std::is_void_v<Result>) {
    run(action);
  } else {
    std::optional<Result> result;
    run([&](const Task& task) { result.emplace(action(task)); });
    return std::move(*result);
  }
}

}  // namespace pathsum::detail
