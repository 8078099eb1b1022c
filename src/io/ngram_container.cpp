#include "io/ngram_container.h"

#include <algorithm>

#include "core/text.h"
#include "lang/ngram_builder.h"

namespace pathsum::detail {
namespace {

constexpr ContainerKind kKind{"n-gram model", 1};

FrozenWords words_in(const Container& container, const Task& task) {
  const auto text = container.array<char>("ngram.word_text");
  const auto offsets = container.array<std::int64_t>("ngram.word_offsets");
  if (offsets.size() < 2 || offsets[0] != 0 || offsets.back() != std::ssize(text) ||
      std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end()) {
    container.fail_invalid("the words' offsets are out of order");
  }
  GrowingWords words(task);
  for (std::size_t id = 0; id + 1 < offsets.size(); ++id) {
    const std::string_view word(text.data() + offsets[id], text.data() + offsets[id + 1]);
    if (!is_utf8(word) || words.table().find(word) != kNoWord) {
      container.fail_invalid("word ", id, " is not UTF-8, or comes twice");
    }
    words.add(word);
  }
  return std::move(words).freeze();
}

/// Whether the arrays are as ngram_view.h describes, as far as using them safely depends on it.
bool is_sound(std::span<const NgramHistory> histories, std::span<const NgramEntry> entries,
              WordId words, const Task& task) {
  if (histories.size() < 2 || std::ssize(entries) > kMostNgrams || histories[0].first_entry != 0 ||
      histories[0].backoff_state != kEmptyHistory || histories[1].first_entry != words ||
      histories.back().first_entry != std::ssize(entries) ||
      !std::ranges::is_sorted(histories, {}, &NgramHistory::first_entry)) {
    return false;
  }
  const auto is_score = [](float score) { return score < kInfinity<float>; };
  NgramState newest = kEmptyHistory;
  for (NgramState state = 0; state + 1 < std::ssize(histories); ++state) {
    const NgramHistory& history = histories[state];
    if (state > newest || !is_score(history.backoff_score) || history.backoff_state < 0 ||
        history.backoff_state >= std::max(state, 1)) {
      return false;
    }
    WordId previous = kNoWord;
    for (std::int32_t at = history.first_entry; at < histories[state + 1].first_entry; ++at) {
      const NgramEntry& entry = entries[at];
      if (entry.word <= previous || entry.word >= words || !is_score(entry.score) ||
          entry.next < 0 || entry.next > newest + 1) {
        return false;
      }
      previous = entry.word;
      newest = std::max(newest, entry.next);
      task.advance(2);
    }
  }
  return newest == std::ssize(histories) - 2;
}

}  // namespace

void add_ngram_sections(ContainerWriter& writer, const NgramModel& model) {
  const NgramView& view = model.view();
  writer.add_value<std::int32_t>("ngram.order", model.order());
  writer.add("ngram.word_text", model.words().text);
  writer.add("ngram.word_offsets", model.words().offsets);
  writer.add("ngram.histories", std::span(view.histories, view.num_states + 1));
  writer.add("ngram.entries", std::span(view.entries, view.num_entries));
}

NgramModel ngram_model_in(const Container& container, const Task& task) {
  FrozenWords words = words_in(container, task);
  const auto histories = container.array<NgramHistory>("ngram.histories");
  const auto entries = container.array<NgramEntry>("ngram.entries");
  if (!is_sound(histories, entries, words.table().size(), task)) {
    container.fail_invalid("the n-grams and their histories do not fit one another");
  }
  const auto order = container.value<std::int32_t>("ngram.order");
  if (order > kHighestOrder) container.fail_invalid("the model's order is ", order);
  NgramModel model(order, std::move(words), {histories, container.owner()},
                   {entries, container.owner()}, task);
  if (model.order() < std::ssize(model.counts())) {
    container.fail_invalid("some n-grams are longer than the order");
  }
  return model;
}

std::string ngram_lm_to_bytes(const NgramLm& lm, const Context& context) {
  const NgramModel& model = NgramAccess::model_of(lm);
  const Call call("NgramLm", context);
  return run_task(call, 10.0 * model.view().num_entries, [&](const Task& task) {
    ContainerWriter writer(kKind, task);
    add_ngram_sections(writer, model);
    return writer.to_bytes();
  });
}

NgramLm ngram_lm_from_bytes(std::string_view bytes, const Context& context) {
  const Call call("NgramLm", context);
  return run_task(call, static_cast<double>(bytes.size()), [&](const Task& task) {
    InputFile file(bytes, "the pickle", task);
    return NgramAccess::lm_of(ngram_model_in(Container(file, kKind), task));
  });
}

}  // namespace pathsum::detail
