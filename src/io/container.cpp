#include "io/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "core/text.h"
#include "io/checksum.h"

namespace pathsum::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kSignature = "\x89pathsum";
constexpr std::uint32_t kLayout = 1;
constexpr std::size_t kAlignment = 64;
constexpr std::array<char, kAlignment> kZeros{};
constexpr std::int64_t kChunkBytes = 128 << 10;
constexpr const char* kCopyAgain = "; copy or write it again";

/// Its own checksum tells a damaged header from that of a newer layout, so no layout may move that.
struct Header {
  char signature[8];
  std::uint32_t layout;
  char kind[28];
  std::uint32_t version;
  std::uint32_t section_count;
  std::uint64_t file_bytes;
  std::uint32_t body_checksum;
  std::uint32_t header_checksum;
};

struct TableEntry {
  char name[48];
  std::uint64_t offset;
  std::uint64_t bytes;
};

static_assert(sizeof(Header) == kAlignment && sizeof(TableEntry) == kAlignment);

void set_name(std::span<char> field, std::string_view name) {
  if (name.size() >= field.size()) throw std::logic_error("a name is too long for a container");
  std::ranges::copy(name, field.begin());
}

std::string name_in(std::span<const char> field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

std::uint32_t checksum_of(const Header& header) {
  return crc_of(bytes_of(header).substr(0, offsetof(Header, header_checksum)));
}

Header header_of(InputFile& file, const ContainerKind& kind) {
  if (!Container::is_one(file)) file.fail("this is not pathsum's file for ", in_quotes(kind.name));
  const std::string_view head = file.peek(sizeof(Header));
  if (head.size() < sizeof(Header)) file.fail("the file is cut short", kCopyAgain);
  Header header{};
  std::memcpy(&header, head.data(), sizeof header);
  if (header.header_checksum != checksum_of(header)) {
    file.fail("the file's header is damaged", kCopyAgain);
  }
  const auto refuse_newer = [&](std::string_view what, std::uint32_t found, std::uint32_t known) {
    if (found <= known) return;
    file.fail("a newer pathsum wrote this: its ", what, " has version ", found,
              ", and this release reads up to ", known, "; upgrade pathsum");
  };
  refuse_newer("layout", header.layout, kLayout);
  if (name_in(header.kind) != kind.name) {
    file.fail("this is pathsum's file for ", in_quotes(name_in(header.kind)), ", not for ",
              in_quotes(kind.name));
  }
  refuse_newer(kind.name, header.version, kind.version);
  return header;
}

/// It stops soon after `expected`, which is never trusted for an allocation.
Frozen<char> contents_of(InputFile& file, std::uint64_t expected) {
  // A copy of a small file costs less than a mapping, of which a process may have only so many.
  constexpr std::uint64_t kLeastMapped = 1 << 20;
  if (auto mapped = expected >= kLeastMapped ? file.map() : std::nullopt) return *mapped;
  Buffer<char> bytes = file.task().buffer<char>("the file's contents");
  while (std::cmp_less_equal(bytes.size(), expected)) {
    const std::int64_t count = std::ssize(file.peek(kChunkBytes));
    if (count == 0) break;
    bytes.resize_uninitialised(bytes.size() + count);
    file.task().advance(file.read({bytes.end() - count, bytes.end()}) / 4);
  }
  return std::move(bytes).freeze();
}

}  // namespace

std::vector<std::string_view> ContainerWriter::pieces(std::string& head) const {
  head.assign(sizeof(Header), '\0');
  std::vector<std::string_view> pieces(1);
  std::uint64_t offset = sizeof(Header) + sections_.size() * sizeof(TableEntry);
  for (const auto& [name, bytes] : sections_) {
    TableEntry entry{.name = {}, .offset = offset, .bytes = bytes.size()};
    set_name(entry.name, name);
    head += bytes_of(entry);
    pieces.push_back(bytes);
    pieces.emplace_back(kZeros.data(), -bytes.size() % kAlignment);
    offset += bytes.size() + pieces.back().size();
  }
  pieces[0] = std::string_view(head).substr(sizeof(Header));
  Header header{.signature = {},
                .layout = kLayout,
                .kind = {},
                .version = kind_.version,
                .section_count = static_cast<std::uint32_t>(sections_.size()),
                .file_bytes = offset,
                .body_checksum = crc_of(pieces, task_),
                .header_checksum = 0};
  std::ranges::copy(kSignature, header.signature);
  set_name(header.kind, kind_.name);
  header.header_checksum = checksum_of(header);
  std::ranges::copy(bytes_of(header), head.begin());
  pieces[0] = head;
  return pieces;
}

void ContainerWriter::write(const std::filesystem::path& path) const {
  OutputFile file(path, task_);
  std::string head;
  for (const std::string_view piece : pieces(head)) file.write(piece);
  file.commit();
}

std::string ContainerWriter::to_bytes() const {
  std::string head;
  const std::vector<std::string_view> all = pieces(head);
  std::size_t size = 0;
  for (const std::string_view piece : all) size += piece.size();
  std::string bytes;
  bytes.reserve(size);
  for (const std::string_view piece : all) bytes += piece;
  return bytes;
}

bool Container::is_one(InputFile& file) {
  // One wrong byte, or a cut, is better reported as damage than as some other format.
  const std::string_view head = file.peek(kSignature.size());
  if (head.size() < kSignature.size()) return !head.empty() && kSignature.starts_with(head);
  int wrong = 0;
  for (std::size_t at = 0; at < head.size(); ++at) wrong += head[at] != kSignature[at] ? 1 : 0;
  return wrong == 0 ||
         (wrong == 1 && file.peek(sizeof(Header)).find('\0') != std::string_view::npos);
}

Container::Container(InputFile& file, const ContainerKind& kind) : file_(file) {
  const Header header = header_of(file, kind);
  version_ = header.version;
  bytes_ = contents_of(file, std::max<std::uint64_t>(header.file_bytes, sizeof(Header)));
  const std::string_view bytes(bytes_.items.data(), bytes_.items.size());
  if (bytes.size() < header.file_bytes) {
    file.fail("the file is cut short, at ", bytes.size(), " of ", header.file_bytes, " bytes",
              kCopyAgain);
  }
  if (bytes.size() > header.file_bytes) {
    file.fail("the file goes on past its end, which is at ", header.file_bytes, " bytes",
              kCopyAgain);
  }
  if (crc_of(std::array{bytes.substr(sizeof(Header))}, file.task()) != header.body_checksum) {
    file.fail("the file is damaged: its checksum is wrong", kCopyAgain);
  }
  index_sections(header.section_count);
}

void Container::index_sections(std::uint32_t count) {
  const std::string_view bytes(bytes_.items.data(), bytes_.items.size());
  if (count >= bytes.size() / sizeof(TableEntry)) fail_invalid("it has too many sections");
  const auto* table = reinterpret_cast<const TableEntry*>(bytes.data() + sizeof(Header));
  for (const TableEntry& entry : std::span(table, count)) {
    const std::string name = name_in(entry.name);
    if (entry.offset % kAlignment != 0 || entry.offset > bytes.size() ||
        entry.bytes > bytes.size() - entry.offset) {
      fail_invalid("section ", in_quotes(name), " is out of place");
    }
    if (!sections_.emplace(name, bytes.substr(entry.offset, entry.bytes)).second) {
      fail_invalid("it has two sections ", in_quotes(name));
    }
  }
}

std::string_view Container::section(const std::string& name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) fail_invalid("it has no section ", name);
  return found->second;
}

}  // namespace pathsum::detail
