#include "lang/ngram_sentence.h"

#include <algorithm>

#include "core/message.h"
#include "core/text.h"
#include "io/files.h"
#include "lang/ngram_words.h"

namespace pathsum::detail {
namespace {

bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }
bool divides_words(char byte) {
  return static_cast<unsigned char>(byte) <= ' ' &&
         (byte == ' ' || byte == '\t' || is_line_end(byte));
}

}  // namespace

std::string SentencePlace::of_word(std::int64_t position) const {
  return message(operation, ": ", sentence ? message("sentence ", *sentence, ", ") : "", "word ",
                 position);
}

void append_word(std::string& text, std::string_view word, const SentencePlace& place,
                 std::int64_t position) {
  if (word.empty()) throw ArgumentError(place.of_word(position) + " is empty; leave it out");
  if (word == " ") word = kSpaceWord;
  if (std::ranges::any_of(word, divides_words)) {
    throw ArgumentError(message(place.of_word(position), " is ", in_quotes(word),
                                ", but a word cannot hold a space, a tab or a line end; split it "
                                "there, or strip it"));
  }
  text += word;
  text += ' ';
}

void append_words(std::string& text, std::span<const std::string> words,
                  const SentencePlace& place) {
  for (std::int64_t at = 0; at < std::ssize(words); ++at) append_word(text, words[at], place, at);
}

std::span<const std::string_view> SentenceSplitter::words_of(std::string_view text) {
  // Python leaves a file's byte order mark in its first line.
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (!text.empty() && is_line_end(text.back())) text.remove_suffix(1);
  if (text.find('\n') != std::string_view::npos || text.find('\r') != std::string_view::npos) {
    one_line_ = text;
    std::ranges::replace_if(one_line_, is_line_end, ' ');
    text = one_line_;
  }
  split_fields(text, words_);
  std::span<const std::string_view> words = words_;
  if (!words.empty() && words.front() == kSentenceStart) words = words.subspan(1);
  if (!words.empty() && words.back() == kSentenceEnd) words = words.first(words.size() - 1);
  return words;
}

}  // namespace pathsum::detail
