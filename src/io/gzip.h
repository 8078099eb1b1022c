// gzip streams, through zlib.
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <new>
#include <span>
#include <string_view>

namespace pathsum::detail {

inline constexpr std::string_view kGzipSignature = "\x1f\x8b";

class Gzip {
 public:
  enum class Direction : bool { pack, unpack };

  explicit Gzip(Direction direction) : packs_(direction == Direction::pack) {
    constexpr int kWithGzipHeader = 16 + MAX_WBITS;
    const int status = packs_ ? deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                             kWithGzipHeader, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY)
                              : inflateInit2(&stream_, kWithGzipHeader);
    if (status != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { packs_ ? deflateEnd(&stream_) : inflateEnd(&stream_); }

  /// Takes what it uses off the front of `from` and `into`, and returns zlib's status.
  int step(std::string_view& from, std::span<char>& into, int flush = Z_NO_FLUSH) {
    constexpr std::size_t kMostBytes = 1 << 20;
    const auto offered = static_cast<uInt>(std::min(from.size(), kMostBytes));
    const auto room = static_cast<uInt>(std::min(into.size(), kMostBytes));
    stream_.next_in = reinterpret_cast<const Bytef*>(from.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = room;
    const int status = packs_ ? deflate(&stream_, flush) : inflate(&stream_, flush);
    from.remove_prefix(offered - stream_.avail_in);
    into = into.subspan(room - stream_.avail_out);
    return status;
  }

  /// For another stream that follows the one just unpacked.
  void restart() { inflateReset(&stream_); }

 private:
  z_stream stream_{};
  bool packs_;
};

}  // namespace pathsum::detail
