// The model is a protocol buffer. Its field 1 repeats, once for each piece, with the piece's text
// (1), score (2) and type (3). The trainer's settings (2) follow.
#include "io/sentencepiece_model.h"

#include <cstdint>
#include <cstring>
#include <string_view>

#include "lang/token_names.h"

namespace pathsum::detail {
namespace {

struct Field {
  std::uint64_t number = 0;
  std::uint64_t integer = 0;
  std::string_view bytes;
};

class Message {
 public:
  Message(std::string_view bytes, const InputFile& file) : unread_(bytes), file_(file) {}

  bool has_more() const { return !unread_.empty(); }

  Field next() {
    const std::uint64_t tag = varint();
    switch (tag & 7) {
      case 0:
        return {tag >> 3, varint(), {}};
      case 1:
        return {tag >> 3, 0, take(8)};
      case 2:
        return {tag >> 3, 0, take(varint())};
      case 5:
        return {tag >> 3, 0, take(4)};
      default:
        fail();
    }
  }

  [[noreturn]] void fail() const { file_.fail("this SentencePiece model is damaged or cut short"); }

 private:
  std::string_view take(std::uint64_t count) {
    if (count > unread_.size()) fail();
    const std::string_view bytes = unread_.substr(0, count);
    unread_.remove_prefix(count);
    return bytes;
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1)[0]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
  }

  std::string_view unread_;
  const InputFile& file_;
};

std::string read_piece(Message piece, TokenOptions& options) {
  std::string text;
  float score = 0;
  bool is_special = false;
  while (piece.has_more()) {
    const Field field = piece.next();
    if (field.number == 1) text = field.bytes;
    if (field.number == 2) {
      if (field.bytes.size() != sizeof score) piece.fail();
      std::memcpy(&score, field.bytes.data(), sizeof score);
    }
    // The types "unknown", "control" and "unused".
    if (field.number == 3)
      is_special = field.integer == 2 || field.integer == 3 || field.integer == 5;
  }
  options.piece_scores.push_back(score);
  if (is_special) options.specials.push_back(text);
  return text;
}

}  // namespace

bool is_sentencepiece_model(InputFile& file) {
  // The tags of the first piece, of its text and, after the text, of its score.
  const std::string_view head = file.peek(256);
  if (head.size() < 4 || head[0] != '\x0a' || head[2] != '\x0a') return false;
  const std::size_t after_text = 4 + static_cast<std::uint8_t>(head[3]);
  return after_text < head.size() && head[after_text] == '\x15';
}

std::vector<std::string> read_sentencepiece_model(InputFile& file, TokenOptions& options) {
  constexpr std::int64_t kChunkBytes = 64 << 10;
  auto bytes = file.task().buffer<char>("the SentencePiece model");
  for (std::int64_t count = kChunkBytes; count == kChunkBytes;) {
    const std::int64_t held = bytes.size();
    bytes.resize_uninitialised(held + kChunkBytes);
    count = file.read({bytes.data() + held, kChunkBytes});
    bytes.resize(held + count);
    file.task().advance(count);
  }
  Message model({bytes.begin(), bytes.end()}, file);
  std::vector<std::string> pieces;
  options.piece_scores.clear();
  bool has_settings = false;
  while (model.has_more() && std::ssize(pieces) <= kMostTokens) {
    const Field field = model.next();
    if (field.number == 1) pieces.push_back(read_piece({field.bytes, file}, options));
    has_settings |= field.number == 2;
  }
  if (!has_settings && !model.has_more()) model.fail();
  return pieces;
}

}  // namespace pathsum::detail
