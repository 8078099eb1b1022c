// What pathsum throws. A message gives the operation, the place, the value and the remedy.
#pragma once

#include <filesystem>
#include <stdexcept>

namespace pathsum {

/// A wrong argument, or a file with wrong contents. ValueError in Python.
class ArgumentError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// An array with the wrong element type. TypeError in Python.
class TypeError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// A file could not be opened, read or written. OSError in Python.
class FileError : public std::filesystem::filesystem_error {
 public:
  using std::filesystem::filesystem_error::filesystem_error;
};

/// The work does not fit `memory_limit`, the machine's memory or a stated limit.
class LimitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// CUDA reported a failure, or was not built.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `Context::stop` was requested. The call's outputs are unspecified.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("the call was cancelled") {}
};

}  // namespace pathsum
