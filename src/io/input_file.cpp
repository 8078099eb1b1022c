#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "io/descriptor.h"
#include "io/files.h"
#include "io/gzip.h"

namespace pathsum::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t kChunkBytes = 128 << 10;

/// Names a wrapping that hides the contents, with the remedy.
void refuse_wrappings(InputFile& file, bool was_gzipped) {
  const std::string_view head = file.peek(512);
  const std::string path = shell_quoted(file.name());
  const auto refuse = [&](const char* what, const char* command) {
    file.fail("this is ", what, ", but pathsum unpacks only one layer of gzip; unpack it",
              was_gzipped ? " with gunzip first" : message(" with: ", command, " ", path));
  };
  if (head.starts_with(kGzipSignature)) refuse("gzipped twice", "gunzip");
  if (head.starts_with("\xfd"
                       "7zXZ\0"sv)) {
    refuse("compressed with xz", "xz -dk");
  }
  if (head.starts_with("BZh") && head.find("1AY&SY") == 4) {
    refuse("compressed with bzip2", "bzip2 -dk");
  }
  if (head.starts_with("\x28\xb5\x2f\xfd")) refuse("compressed with zstd", "zstd -d");
  if (head.starts_with("\x04\x22\x4d\x18")) refuse("compressed with LZ4", "lz4 -d");
  if (head.starts_with("PK\3\4") && !is_pytorch_file(head)) refuse("a zip archive", "unzip");
  if (head.size() > 263 && head.substr(257, 5) == "ustar" && head[99] == '\0') {
    file.fail("this is a tar archive; unpack it with: tar -xf ", path);
  }
  if (head.starts_with("version https://git-lfs.")) {
    file.fail("this is only Git LFS's pointer to the file; fetch the file with: git lfs pull");
  }
}

}  // namespace

struct InputFile::Source {
  Source(std::string file_name, const Task& its_task)
      : name(std::move(file_name)), task(its_task) {}

  /// From the file itself. 0 at its end.
  std::int64_t read_stored(std::span<char> into) {
    if (!descriptor || has_ended) return 0;
    const std::int64_t count = descriptor->checked([&] {
      return ::read(descriptor->number(), into.data(), std::min<std::size_t>(into.size(), 8 << 20));
    });
    has_ended = count == 0;
    return count;
  }

  bool refill_packed() {
    if (packed.empty())
      packed = {packed_chunk.data(), static_cast<std::size_t>(read_stored(packed_chunk))};
    return !packed.empty();
  }

  std::int64_t read_unpacked(std::span<char> into) {
    std::span<char> room = into;
    while (room.size() == into.size()) {
      if (is_between_streams) {
        // Files that were joined hold several streams, and some tools pad the last with zeros.
        while (refill_packed() && packed.front() == '\0') packed.remove_prefix(1);
        if (packed.empty()) break;
        gzip->restart();
      }
      refill_packed();
      const int status = gzip->step(packed, room);
      is_between_streams = status == Z_STREAM_END;
      if (status != Z_OK && status != Z_STREAM_END) {
        task.fail(name, ": the gzip data is ", status == Z_BUF_ERROR ? "cut short" : "damaged",
                  "; copy or download the file again");
      }
    }
    return std::ssize(into) - std::ssize(room);
  }

  /// What follows `ready`. `into` is not empty, so 0 means the end.
  std::int64_t read_some(std::span<char> into) {
    const std::int64_t count = gzip ? read_unpacked(into) : read_stored(into);
    task.advance(gzip ? 4 * count : count / 4);
    return count;
  }

  /// Reads ahead until `ready` has so many bytes, or all that are left.
  void prepare(std::int64_t count) {
    if (std::ssize(ready) >= count || (!descriptor && !gzip)) return;
    std::int64_t held = std::ssize(ready);
    if (held > 0) std::memmove(ready_chunk.data(), ready.data(), held);
    ready_chunk.resize(std::max({count, kChunkBytes, std::ssize(ready_chunk)}));
    for (std::int64_t added = 1; held < count && added > 0; held += added) {
      added = read_some(std::span(ready_chunk).subspan(held));
    }
    ready = {ready_chunk.data(), static_cast<std::size_t>(held)};
  }

  void start_unpacking() {
    gzip.emplace(Gzip::Direction::unpack);
    packed = std::exchange(ready, {});
    packed_chunk.swap(ready_chunk);
  }

  std::string name;
  const Task& task;
  std::optional<Descriptor> descriptor;
  std::optional<Gzip> gzip;
  std::string_view ready;  ///< the next bytes of the contents
  std::string_view packed;
  std::vector<char> ready_chunk;
  std::vector<char> packed_chunk;
  bool has_ended = false;
  bool is_between_streams = false;
};

InputFile::InputFile(const std::filesystem::path& path, const Task& task)
    : source_(std::make_unique<Source>(path.string(), task)) {
  source_->descriptor.emplace(path, task).open([&] {
    return ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  });
  unwrap();
}

InputFile::InputFile(std::string_view bytes, std::string name, const Task& task)
    : source_(std::make_unique<Source>(std::move(name), task)) {
  source_->ready = bytes;
  unwrap();
}

InputFile::~InputFile() = default;

void InputFile::unwrap() {
  if (peek(2) == kGzipSignature) source_->start_unpacking();
  refuse_wrappings(*this, is_gzipped());
}

const std::string& InputFile::name() const { return source_->name; }
const Task& InputFile::task() const { return source_->task; }
bool InputFile::is_gzipped() const { return source_->gzip.has_value(); }

std::string_view InputFile::peek(std::int64_t count) {
  source_->prepare(count);
  return source_->ready.substr(0, count);
}

std::int64_t InputFile::read(std::span<char> into) {
  std::span<char> room = into;
  while (!room.empty()) {
    std::int64_t count = 0;
    if (source_->ready.empty() && std::ssize(room) >= kChunkBytes / 4) {
      count = source_->read_some(room);
    } else {
      source_->prepare(1);
      count = std::min(std::ssize(room), std::ssize(source_->ready));
      source_->ready.copy(room.data(), count);
      source_->ready.remove_prefix(count);
    }
    if (count == 0) break;
    room = room.subspan(count);
  }
  return std::ssize(into) - std::ssize(room);
}

void InputFile::skip_rest() {
  while (is_gzipped() && !peek(1).empty()) source_->ready = {};
}

std::optional<Frozen<char>> InputFile::map() const {
  struct stat status{};
  const std::optional<Descriptor>& descriptor = source_->descriptor;
  if (is_gzipped() || !descriptor || fstat(descriptor->number(), &status) != 0 ||
      !S_ISREG(status.st_mode)) {
    return {};
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor->number(), 0);
  if (data == MAP_FAILED) return {};
  return Frozen<char>{{static_cast<const char*>(data), size},
                      std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

bool is_pytorch_file(std::string_view head) {
  const bool is_zip =
      head.starts_with("PK\3\4") && head.find("/data.pkl") != std::string_view::npos;
  return is_zip || head.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46");  // before PyTorch 1.6
}

std::string shell_quoted(std::string_view path) {
  std::string quoted = path.starts_with('-') ? "'./" : "'";
  for (const char byte : path) quoted += byte == '\'' ? "'\\''"sv : std::string_view(&byte, 1);
  return quoted + "'";
}

}  // namespace pathsum::detail
