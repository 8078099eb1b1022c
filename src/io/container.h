// pathsum's own files: named arrays under a checksum, used in place. docs/formats.md has the
// layout.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <type_traits>

#include "io/files.h"

namespace pathsum::detail {

struct ContainerKind {
  /// What the file holds, for messages too: a noun of at most 27 bytes that never changes.
  std::string_view name;
  /// The version that is written, and the newest that can be read.
  std::uint32_t version;
};

class ContainerWriter {
 public:
  ContainerWriter(const ContainerKind& kind, const Task& task) : kind_(kind), task_(task) {}

  /// The items must outlive this, and have no padding. A name has at most 47 bytes.
  template <class T>
  void add(std::string name, std::span<const T> items) {
    static_assert(std::is_trivially_copyable_v<T>);
    sections_.push_back(
        {std::move(name), {reinterpret_cast<const char*>(items.data()), items.size_bytes()}});
  }
  /// These two keep a copy.
  template <class T>
  void add_copy(std::string name, std::span<const T> items) {
    add(std::move(name), items);
    sections_.back().bytes = copies_.emplace_back(sections_.back().bytes);
  }
  template <class T>
  void add_value(std::string name, const T& value) {
    add_copy(std::move(name), std::span(&value, 1));
  }

  void write(const std::filesystem::path& path) const;
  std::string to_bytes() const;

 private:
  struct Section {
    std::string name;
    std::string_view bytes;
  };

  /// The file's bytes in order, some of which it puts in `head`.
  std::vector<std::string_view> pieces(std::string& head) const;

  ContainerKind kind_;
  const Task& task_;
  std::vector<Section> sections_;
  std::deque<std::string> copies_;
};

/// A whole and undamaged file of one kind. That does not make its arrays fit one another: their
/// reader must check whatever it indexes by.
class Container {
 public:
  /// Whether the unread file is a container, of any kind.
  static bool is_one(InputFile& file);

  /// Maps a large plain file, and copies any other, or bytes in memory. `file` must outlive this.
  Container(InputFile& file, const ContainerKind& kind);

  std::uint32_t version() const { return version_; }
  const InputFile& file() const { return file_; }
  /// Keeps the arrays alive.
  const std::shared_ptr<const void>& owner() const { return bytes_.owner; }

  bool has(const std::string& name) const { return sections_.contains(name); }

  template <class T>
  std::span<const T> array(const std::string& name) const {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t));
    const std::string_view bytes = section(name);
    if (bytes.size() % sizeof(T) != 0) fail_invalid("section ", name, " has the wrong size");
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  /// Every pattern of bits must be a valid `T`, which rules out `bool`.
  template <class T>
  T value(const std::string& name) const {
    if (section(name).size() != sizeof(T)) fail_invalid("section ", name, " has the wrong size");
    return array<T>(name)[0];
  }

  template <class... Parts>
  [[noreturn]] void fail_invalid(const Parts&... parts) const {
    file_.fail("the file is not valid: ", parts...);
  }

 private:
  std::string_view section(const std::string& name) const;
  void index_sections(std::uint32_t count);

  const InputFile& file_;
  Frozen<char> bytes_;
  std::uint32_t version_ = 0;
  std::map<std::string, std::string_view> sections_;
};

}  // namespace pathsum::detail
