// The system's handle on an open file.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/task.h"

namespace pathsum::detail {

class Descriptor {
 public:
  /// `path` is the one that the user gave, for errors.
  Descriptor(std::filesystem::path path, const Task& task) : path_(std::move(path)), task_(task) {
    if (path_.native().find('\0') != std::string::npos) task.fail("the path has a NUL character");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }

  /// Keeps the descriptor that `system_call` returns.
  template <class SystemCall>
  void open(SystemCall system_call) {
    number_ = checked(system_call);
  }

  void close() {
    if (::close(std::exchange(number_, -1)) != 0 && errno != EINTR) fail(errno);
  }

  /// Throws if the result is negative, but tries again after a signal that does not stop the task.
  template <class SystemCall>
  auto checked(SystemCall system_call) const {
    constexpr std::int64_t kEnoughToReport = 1 << 20;
    while (true) {
      if (const auto result = system_call(); result >= 0) return result;
      if (errno != EINTR) fail(errno);
      task_.advance(kEnoughToReport);
    }
  }

  [[noreturn]] void fail(int error_number) const {
    throw FileError(task_.call().operation(), path_,
                    std::error_code(error_number, std::generic_category()));
  }

 private:
  std::filesystem::path path_;
  const Task& task_;
  int number_ = -1;
};

}  // namespace pathsum::detail
