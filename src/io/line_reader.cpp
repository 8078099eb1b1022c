// Lines are cut out of large chunks, each of which is surveyed once, so that a line of plain ASCII
// costs one search for its end.
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/text.h"
#include "io/files.h"

namespace pathsum::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t kChunkBytes = 64 << 10;

/// Turns a file of UTF-16 or UTF-32, which starts with its byte order mark, into UTF-8.
class Transcoder {
 public:
  Transcoder(InputFile& file, const char* encoding)
      : file_(file), encoding_(encoding), converter_(iconv_open("UTF-8", encoding)) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
      file.fail("this is ", encoding, ", which this system cannot convert; save it as UTF-8");
    }
  }
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder() { iconv_close(converter_); }

  const char* encoding() const { return encoding_; }

  /// 0 at the end, and nothing where the text is not valid. `into` has room for kChunkBytes.
  std::optional<std::int64_t> read(std::span<char> into) {
    std::size_t held = pending_.size();
    pending_.resize(kChunkBytes / 2);
    held += file_.read(std::span(pending_).subspan(held));
    char* from = pending_.data();
    char* to = into.data();
    std::size_t room = into.size();
    iconv(converter_, &from, &held, &to, &room);
    pending_ = std::string(from, held);
    if (to == into.data() && held > 0) return {};
    return to - into.data();
  }

 private:
  InputFile& file_;
  const char* encoding_;
  iconv_t converter_;
  std::string pending_;
};

const char* wide_encoding_of(std::string_view head) {
  if (head == "\xff\xfe\0\0"sv || head == "\0\0\xfe\xff"sv) return "UTF-32";
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff") ? "UTF-16" : nullptr;
}

struct Survey {
  bool has_return = false;
  bool needs_checking = false;  ///< it has a NUL, or is not ASCII

  static Survey of(std::string_view text) {
    std::uint8_t returns = 0;
    std::uint8_t bits = 0;
    for (const char byte : text) {
      returns |= static_cast<std::uint8_t>(byte == '\r');
      bits |= static_cast<std::uint8_t>(byte | (byte - 1));
    }
    return {returns != 0, bits >= 0x80};
  }
};

bool has_too_many_fields(std::string_view line) {
  if (line.size() <= 2 * kMostLineFields) return false;
  std::size_t fields = 0;
  bool was_in_field = false;
  for (const char byte : line) {
    const bool is_in_field = byte != ' ' && byte != '\t';
    if (is_in_field && !was_in_field && ++fields > kMostLineFields) return true;
    was_in_field = is_in_field;
  }
  return false;
}

}  // namespace

struct LineReader::Lines {
  explicit Lines(InputFile& input) : file(input) {}

  /// The first LF or CR, or else the end of `unread`.
  std::size_t find_end() const {
    if (!survey.has_return) return std::min(unread.find('\n'), unread.size());
    // A stretch at a time, lest a file without LF be searched to the end for each line.
    constexpr std::size_t kStretch = 128;
    for (std::size_t start = 0; start < unread.size(); start += kStretch) {
      const std::string_view stretch = unread.substr(start, kStretch);
      const std::size_t end = std::min(stretch.find('\n'), stretch.find('\r'));
      if (end != std::string_view::npos) return start + end;
    }
    return unread.size();
  }

  /// Adds to `unread`. False if the file's encoding is broken there.
  bool refill() {
    const std::int64_t held = std::ssize(unread);
    if (held > 0) std::memmove(chunk.data(), unread.data(), held);
    // Doubling keeps the repeated searches of a long line linear.
    chunk.resize(std::max(std::ssize(chunk), held + std::max(held, kChunkBytes)));
    const std::span<char> room = std::span(chunk).subspan(held);
    std::int64_t added = 0;
    while (!has_ended && std::ssize(room) - added >= kChunkBytes) {
      const std::span<char> rest = room.subspan(added);
      const auto count = transcoder ? transcoder->read(rest) : file.read(rest);
      if (!count && added == 0) return false;
      if (!count) break;
      has_ended = *count == 0;
      added += *count;
    }
    unread = {chunk.data(), static_cast<std::size_t>(held + added)};
    survey = Survey::of(unread);
    file.task().advance(4 * added);
    return true;
  }

  InputFile& file;
  std::optional<Transcoder> transcoder;
  std::vector<char> chunk;
  std::string_view unread;
  Survey survey;
  std::int64_t number = 0;
  bool has_ended = false;
};

LineReader::LineReader(InputFile& file) : lines_(std::make_unique<Lines>(file)) {
  if (const char* encoding = wide_encoding_of(file.peek(4))) {
    lines_->transcoder.emplace(file, encoding);
  } else if (char mark[3]; file.peek(3) == kByteOrderMark) {
    file.read(mark);
  }
}

LineReader::~LineReader() = default;

std::int64_t LineReader::line_number() const { return lines_->number; }
InputFile& LineReader::file() const { return lines_->file; }

std::optional<std::string_view> LineReader::next() {
  Lines& lines = *lines_;
  std::string_view& unread = lines.unread;
  ++lines.number;
  std::size_t end = lines.find_end();
  // A CR is not known to be a whole line end until the next byte is here.
  const auto is_whole = [&] {
    return end + 1 < unread.size() || (end < unread.size() && unread[end] == '\n');
  };
  while (!is_whole() && !lines.has_ended && end <= kMostLineBytes) {
    if (lines.survey.needs_checking && unread.find('\0') < end) break;
    if (!lines.refill())
      fail("this is not valid ", lines.transcoder->encoding(), ", or is cut short");
    end = lines.find_end();
  }
  if (unread.empty()) {
    --lines.number;
    return {};
  }
  const std::string_view line = unread.substr(0, end);
  if (lines.survey.needs_checking && line.find('\0') != std::string_view::npos) {
    fail("there is a NUL byte, so this is not text, or is UTF-16 with no byte order mark; ",
         "save it as UTF-8");
  }
  if (end > kMostLineBytes) {
    fail<LimitError>("a line can have at most ", kMostLineBytes, " bytes; is this the right file?");
  }
  if (has_too_many_fields(line)) {
    fail<LimitError>("a line can have at most ", kMostLineFields,
                     " fields; is this the right file?");
  }
  if (lines.survey.needs_checking && !is_utf8(line)) {
    fail(in_quotes(line),
         " is not UTF-8; convert the file from its encoding, as in: ", "iconv -f LATIN1 -t UTF-8 ",
         shell_quoted(file().name()));
  }
  unread.remove_prefix(end);
  unread.remove_prefix(unread.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, unread.size()));
  return line;
}

}  // namespace pathsum::detail
