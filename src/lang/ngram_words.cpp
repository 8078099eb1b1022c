#include "lang/ngram_words.h"

#include <algorithm>

namespace pathsum::detail {
namespace {

constexpr const char* kWords = "the model's words";
constexpr WordId kMostWords = 1 << 30;

}  // namespace

GrowingWords::GrowingWords(const Task& task)
    : task_(task),
      text_(task.budget(), kWords),
      offsets_(task.budget(), kWords, 1, 0),
      slots_(task.budget(), kWords) {
  reindex();
}

WordId GrowingWords::add(std::string_view word) {
  const WordId id = size();
  if (id == kMostWords) task_.fail<LimitError>("a model can have at most ", kMostWords, " words");
  text_.append(word);
  offsets_.push_back(text_.size());
  if (3 * std::int64_t{size()} > 2 * slots_.size()) {
    reindex();
  } else {
    index(id);
  }
  return id;
}

void GrowingWords::rename(WordId id, std::string_view word) {
  std::ranges::copy(word, &text_[offsets_[id]]);
  reindex();
}

FrozenWords GrowingWords::freeze() && {
  return {std::move(text_).freeze(), std::move(offsets_).freeze(), std::move(slots_).freeze()};
}

void GrowingWords::index(WordId id) {
  const std::string_view word = table()[id];
  const WordTable::Key key = WordTable::key_of(word);
  slots_[static_cast<std::int64_t>(table().probe(word))] = {key.head, key.tail, id};
  task_.advance(20);
}

void GrowingWords::reindex() {
  const std::int64_t count = 16 + std::int64_t{size()} * 9 / 4;
  slots_.clear();
  slots_.reserve(count);
  slots_.resize(count);
  for (WordId id = 0; id < size(); ++id) index(id);
}

}  // namespace pathsum::detail
