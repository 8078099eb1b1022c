// Reading and writing users' files. A failure of the system is a FileError; wrong contents are an
// ArgumentError that names the file and, in text, the line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/task.h"

namespace pathsum::detail {

/// The bytes of a file or a pipe, in order, gunzipped if need be. A gzip stream that is cut short
/// or damaged is an error, as is any other compression, which is named.
class InputFile {
 public:
  InputFile(const std::filesystem::path& path, const Task& task);
  /// Bytes in memory, which must outlive this. `name` stands for them in messages.
  InputFile(std::string_view bytes, std::string name, const Task& task);
  ~InputFile();

  const std::string& name() const;
  const Task& task() const;

  /// The next bytes, which stay unread. There are fewer only at the end.
  std::string_view peek(std::int64_t count);
  /// Returns how many bytes it read, which is fewer only at the end.
  std::int64_t read(std::span<char> into);
  /// A reader that stops early calls this, since gzip's checksum comes last.
  void skip_rest();

  bool is_gzipped() const;
  /// The whole file, mapped into memory. Nothing if it is gzipped, or is no regular file.
  std::optional<Frozen<char>> map() const;

  template <class Error = ArgumentError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    task().fail<Error>(name(), ": ", parts...);
  }

 private:
  struct Source;

  void unwrap();

  std::unique_ptr<Source> source_;
};

/// Whether `torch.save` wrote the file that starts with these few hundred bytes.
bool is_pytorch_file(std::string_view head);

/// A path as one argument of a command that a message suggests.
std::string shell_quoted(std::string_view path);

/// The last suffix before any .gz, with its dot, in lower case.
std::string content_suffix_of(const std::filesystem::path& path);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
inline constexpr std::size_t kMostLineBytes = 64 << 20;
/// Readers list a line's fields outside the budget. The longest n-gram has about a million.
inline constexpr std::size_t kMostLineFields = 1 << 20;

/// The lines of a text file as valid UTF-8 with no NUL, without their ends (LF, CRLF or CR) or a
/// byte order mark. After such a mark, the file may be UTF-16 or UTF-32. It advances the task.
class LineReader {
 public:
  explicit LineReader(InputFile& file);
  ~LineReader();

  /// Valid until the next call. Nothing at the end of the file.
  std::optional<std::string_view> next();
  /// Of the last line given, from 1.
  std::int64_t line_number() const;
  InputFile& file() const;

  template <class Error = ArgumentError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    file().task().fail<Error>(file().name(), ", line ", line_number(), ": ", parts...);
  }

 private:
  struct Lines;

  std::unique_ptr<Lines> lines_;
};

/// Replaces `fields` with the line's, which runs of spaces and tabs, and nothing else, separate.
void split_fields(std::string_view line, std::vector<std::string_view>& fields);

/// Whether a line holds only spaces of any kind and control characters.
bool looks_blank(std::string_view line);

/// The whole field, as in the C locale, or nothing. Reals may be "inf", "-Infinity" and the like,
/// and either may have a plus sign, but NaN is no number.
std::optional<double> parse_real(std::string_view field);
std::optional<std::int64_t> parse_integer(std::string_view field);

/// A file that appears whole at `commit`, or not at all. A path that ends in .gz is gzipped, and
/// one that names another compression is refused.
class OutputFile {
 public:
  OutputFile(const std::filesystem::path& path, const Task& task);
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  struct Sink;

  std::unique_ptr<Sink> sink_;
};

/// A number, or a struct with no padding, as binary files hold it.
template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Appends the shortest text that reads back as the same number, as in the C locale.
void append_number(std::string& text, float value);
void append_number(std::string& text, std::int64_t value);

}  // namespace pathsum::detail
