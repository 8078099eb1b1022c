// Numbers and strings, one after another, as OpenFst stores them.
#pragma once

#include <algorithm>
#include <cstring>

#include "io/files.h"

namespace pathsum::detail {

template <class T>
T value_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

class BinaryReader {
 public:
  explicit BinaryReader(InputFile& file) : file_(file), chunk_(64 << 10) {}

  InputFile& file() const { return file_; }
  std::int64_t position() const { return bytes_read_ - std::ssize(unread_); }
  bool is_at_end() { return unread_.empty() && !refill(1); }

  /// Whole items: as many as are at hand, from one up to `most`. Valid until the next call.
  std::string_view take_items(std::size_t item_bytes, std::size_t most) {
    if (unread_.size() < item_bytes) require(item_bytes);
    const std::string_view items =
        unread_.substr(0, std::min(most, unread_.size() / item_bytes) * item_bytes);
    unread_.remove_prefix(items.size());
    return items;
  }

  template <class T>
  T take() {
    return value_at<T>(&take_items(sizeof(T), 1).front());
  }

  /// It grows as its bytes come, whatever length it claims.
  std::string take_string() {
    const auto length = take<std::uint32_t>();
    if (length > kMostLineBytes) fail_damaged("a name claims to have ", length, " bytes");
    std::string text;
    while (text.size() < length) text += take_items(1, length - text.size());
    return text;
  }

  void align(std::int64_t bytes) {
    while (position() % bytes != 0) take<char>();
  }

  template <class... Parts>
  [[noreturn]] void fail_damaged(const Parts&... parts) const {
    file_.fail("the file is damaged before byte ", position(), ": ", parts...);
  }

 private:
  bool refill(std::size_t wanted) {
    const std::size_t held = unread_.size();
    if (held > 0) std::memmove(chunk_.data(), unread_.data(), held);
    const std::int64_t added = file_.read(std::span(chunk_).subspan(held));
    bytes_read_ += added;
    unread_ = {chunk_.data(), held + added};
    return unread_.size() >= wanted;
  }

  [[gnu::noinline]] void require(std::size_t wanted) {
    if (refill(wanted)) return;
    file_.fail("the file is cut short, at ", bytes_read_,
               " bytes, or a count in it is damaged; copy or write it again");
  }

  InputFile& file_;
  std::vector<char> chunk_;
  std::string_view unread_;
  std::int64_t bytes_read_ = 0;
};

}  // namespace pathsum::detail
