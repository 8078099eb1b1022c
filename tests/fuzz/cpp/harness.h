// What the fuzz targets share: a file to parse, and the rules for refusing one.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "core/text.h"
#include "pathsum/context.h"
#include "pathsum/error.h"

namespace pathsum::fuzz {

inline void require(bool holds, std::string_view what) {
  if (!holds) throw std::logic_error(std::string(what));
}

/// Python cannot raise or warn with anything else.
inline void require_text(std::string_view text) {
  require(detail::is_utf8(text), "not UTF-8: " + std::string(text));
}

/// Small enough that the fuzzer's own limit catches any large allocation that is not counted.
inline const Context& context() {
  static const Context small{.threads = 1, .memory_limit = 8 << 20, .warning = require_text};
  return small;
}

/// Whether `action` ran to its end. It may refuse its input, in a message that holds `place`.
template <class Action>
bool accepted(Action action, std::string_view place = "") {
  try {
    action();
    return true;
  } catch (const ArgumentError& error) {
    const std::string_view message = error.what();
    require_text(message);
    require(message.find(place) != std::string_view::npos, "no place in: " + std::string(message));
  } catch (const LimitError& error) {
    require_text(error.what());
  }
  return false;
}

/// A temporary file.
class File {
 public:
  explicit File(std::string_view bytes, std::string_view suffix = ".in")
      : path_(std::filesystem::temp_directory_path() /
              ("pathsum-fuzz-" + std::to_string(getpid()) + std::string(suffix))) {
    std::ofstream(path_, std::ios::binary) << bytes;
  }
  File(const File&) = delete;
  ~File() { unlink(path_.c_str()); }

  const std::filesystem::path& path() const { return path_; }
  std::string name() const { return path_.filename(); }

 private:
  std::filesystem::path path_;
};

}  // namespace pathsum::fuzz
