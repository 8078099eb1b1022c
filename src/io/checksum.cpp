// zlib's tables would take most of the time that opening a graph does, so zlib is given a short
// message with the same CRC.
//
// The CRC's polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so also that with x^128 in
// place of x, since squaring over GF(2) doubles each exponent. A 128-bit word can therefore be
// cleared by adding it to those 145, 183, 211 and 300 words later. That leaves the last 300.
#include "io/checksum.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace pathsum::detail {
namespace {

using Word [[gnu::vector_size(16)]] = std::uint64_t;

constexpr std::array<std::size_t, 4> kLags{145, 183, 211, 300};
constexpr std::size_t kKept = kLags.back();
constexpr std::size_t kBatch = 1200;

uLong continued(uLong crc, const void* data, std::size_t size) {
  return size == 0 ? crc : crc32_z(crc, static_cast<const Bytef*>(data), size);
}

/// Takes the next word, with what the words before `place` have added to it.
PATHSUM_INLINE Word take_word(const char*& next, const Word* place) {
  Word word;
  std::memcpy(&word, next, sizeof word);
  next += sizeof word;
  for (const std::size_t lag : kLags) word ^= *(place - lag);
  return word;
}

}  // namespace

std::uint32_t crc_of(std::string_view bytes) {
  const std::size_t words = bytes.size() / sizeof(Word);
  if (words < 4 * kKept)
    return static_cast<std::uint32_t>(continued(0, bytes.data(), bytes.size()));

  // The words last cleared, and then room for the next batch.
  std::array<Word, kKept + kBatch> window{};
  const char* next = bytes.data();
  const auto clear = [&](std::size_t from, std::size_t to) {
    for (std::size_t at = kKept + from; at < kKept + to; ++at) {
      window[at] = take_word(next, &window[at]);
    }
  };
  clear(0, 1);
  window[kKept] ^= Word{0xffffffff, 0};  // the CRC inverts the first 32 bits
  for (std::size_t done = 0; done < words - kKept; done += kBatch) {
    const std::size_t count = std::min(kBatch, words - kKept - done);
    clear(done == 0 ? 1 : 0, count);
    std::memmove(window.data(), &window[count], kKept * sizeof(Word));
  }
  std::fill(window.begin() + kKept, window.end(), Word{});
  std::array<Word, kKept> rest{};
  for (std::size_t at = 0; at < kKept; ++at) rest[at] = take_word(next, &window[kKept + at]);
  const uLong crc = continued(0xffffffff, rest.data(), sizeof rest);
  return static_cast<std::uint32_t>(continued(crc, next, bytes.size() % sizeof(Word)));
}

std::uint32_t crc_of(std::span<const std::string_view> pieces, const Task& task) {
  constexpr std::size_t kChunkBytes = 4 << 20;
  constexpr std::int64_t kBytesPerNanosecond = 8;
  std::vector<std::string_view> chunks;
  double work = 0;
  for (const std::string_view piece : pieces) {
    for (std::size_t at = 0; at < piece.size(); at += kChunkBytes) {
      chunks.push_back(piece.substr(at, kChunkBytes));
    }
    work += static_cast<double>(piece.size()) / kBytesPerNanosecond;
  }
  std::vector<std::uint32_t> crcs(chunks.size());
  const int workers = useful_workers(task.call(), std::ssize(chunks), work);
  parallel_for(task.call(), workers, std::ssize(chunks), work, [&](auto index, Worker& worker) {
    crcs[index] = crc_of(chunks[index]);
    worker.advance(std::ssize(chunks[index]) / kBytesPerNanosecond);
  });
  uLong crc = 0;
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    crc = crc32_combine(crc, crcs[index], std::ssize(chunks[index]));
  }
  return static_cast<std::uint32_t>(crc);
}

}  // namespace pathsum::detail
