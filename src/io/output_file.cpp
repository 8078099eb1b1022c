// A regular file is written beside its target under another name, and then renamed. A pipe or a
// device cannot be replaced, so it is written directly.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "io/descriptor.h"
#include "io/files.h"
#include "io/gzip.h"

namespace pathsum::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChunkBytes = 256 << 10;

/// The process's own descriptor that a path such as /dev/fd/1 names.
std::optional<std::int64_t> descriptor_named(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/dev/fd", ignored)) return {};
  return parse_integer(path.filename().native());
}

/// Where links lead, whether or not anything is there.
fs::path target_of(fs::path path) {
  constexpr int kMostLinks = 64;  // opening reports a loop
  for (int links = 0; links < kMostLinks && !descriptor_named(path); ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::string suffix_of(const fs::path& path) {
  std::string suffix = path.extension().string();
  for (char& letter : suffix) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return suffix;
}

}  // namespace

struct OutputFile::Sink {
  Sink(const fs::path& path, const Task& its_task) : task(its_task), descriptor(path, task) {}
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  ~Sink() {
    if (!temporary.empty()) unlink(temporary.c_str());
  }

  void open(const fs::path& path) {
    target = target_of(path);
    if (const auto number = descriptor_named(target)) {
      // Opening it afresh would lose the position in a file that the shell redirected to.
      descriptor.open([&] { return fcntl(static_cast<int>(*number), F_DUPFD_CLOEXEC, 0); });
      return;
    }
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    if (!exists && (errno != ENOENT || !target.has_filename())) descriptor.fail(errno);
    if (exists && !S_ISREG(old.st_mode)) {
      descriptor.open([&] { return ::open(path.c_str(), O_WRONLY | O_CLOEXEC); });
      return;
    }
    if (exists) descriptor.checked([&] { return access(path.c_str(), W_OK); });
    std::random_device random;
    const fs::path name = target.parent_path() / message(".pathsum-", random(), random(), ".tmp");
    descriptor.open([&] {
      return ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    });
    temporary = name;
    if (!exists) return;
    // Only root may give a file away, and some file systems have no permissions.
    if (fchown(descriptor.number(), old.st_uid, old.st_gid) != 0) {
      [[maybe_unused]] const int status = fchown(descriptor.number(), -1, old.st_gid);
    }
    fchmod(descriptor.number(), old.st_mode & 0777);
  }

  void store(std::string_view bytes) const {
    while (!bytes.empty()) {
      const std::int64_t count = descriptor.checked([&] {
        return ::write(descriptor.number(), bytes.data(), std::min(bytes.size(), 32 * kChunkBytes));
      });
      bytes.remove_prefix(count);
      task.advance(count);
    }
  }

  void send(std::string_view bytes, bool is_last) {
    if (!gzip) {
      store(bytes);
      return;
    }
    for (bool is_done = bytes.empty() && !is_last; !is_done;) {
      std::span<char> room = packed;
      const std::int64_t before = std::ssize(bytes);
      const int status = gzip->step(bytes, room, is_last && before == 0 ? Z_FINISH : Z_NO_FLUSH);
      store({packed.data(), room.data()});
      task.advance(30 * (before - std::ssize(bytes)));
      is_done = is_last ? status == Z_STREAM_END : bytes.empty();
    }
  }

  const Task& task;
  Descriptor descriptor;
  fs::path target;
  fs::path temporary;
  std::optional<Gzip> gzip;
  std::string pending;
  std::vector<char> packed;
};

OutputFile::OutputFile(const fs::path& path, const Task& task)
    : sink_(std::make_unique<Sink>(path, task)) {
  const std::string suffix = suffix_of(path);
  for (const char* other : {".xz", ".bz2", ".zst", ".lz4", ".zip"}) {
    if (suffix != other) continue;
    task.fail(path.string(), " ends in ", suffix, ", but pathsum compresses only with gzip; end ",
              "the name in .gz");
  }
  sink_->open(path);
  if (suffix == ".gz") {
    sink_->gzip.emplace(Gzip::Direction::pack);
    sink_->packed.resize(kChunkBytes);
  }
}

OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view bytes) {
  std::string& pending = sink_->pending;
  if (pending.size() + bytes.size() > kChunkBytes) {
    sink_->send(pending, false);
    pending.clear();
  }
  if (bytes.size() > kChunkBytes) {
    sink_->send(bytes, false);
  } else {
    pending += bytes;
  }
}

void OutputFile::commit() {
  Sink& sink = *sink_;
  sink.send(sink.pending, true);
  const bool is_replacing = !sink.temporary.empty();
  // Otherwise a power cut could leave the new name on an empty file.
  if (is_replacing && fsync(sink.descriptor.number()) != 0 && errno != EINVAL && errno != ENOTSUP) {
    sink.descriptor.fail(errno);
  }
  sink.descriptor.close();
  if (!is_replacing) return;
  sink.descriptor.checked([&] { return std::rename(sink.temporary.c_str(), sink.target.c_str()); });
  sink.temporary.clear();
}

std::string content_suffix_of(const fs::path& path) {
  return suffix_of(suffix_of(path) == ".gz" ? path.stem() : path);
}

}  // namespace pathsum::detail
