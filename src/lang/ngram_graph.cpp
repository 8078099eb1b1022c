#include "lang/ngram_graph.h"

#include <algorithm>
#include <numeric>

#include "fsa/operation.h"
#include "lang/word_match.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kNumbering = "the numbering of the model's states";

/// Negative for each word that gets no arc.
Buffer<Label> arc_labels(const NgramView& view, std::span<const Label> labels, const Task& task) {
  auto kept = task.buffer<Label>(kNumbering);
  kept.append(labels);
  for (const WordId marker : {view.start_word, view.end_word}) {
    if (marker != kNoWord) kept[marker] = kUnmatched;
  }
  return kept;
}

/// The histories that arcs and back-off lead to from the start, which comes first.
struct Reached {
  Buffer<NgramState> histories;
  Buffer<State> numbers;  ///< for each of the model's states, or kNoState
  std::int64_t entries = 0;

  Reached(const NgramView& view, const Task& task)
      : histories(task.budget(), kNumbering),
        numbers(task.budget(), kNumbering, view.num_states, kNoState) {
    number(view.start);
  }

  State number(NgramState history) {
    if (numbers[history] == kNoState) {
      numbers[history] = static_cast<State>(histories.size());
      histories.push_back(history);
    }
    return numbers[history];
  }
};

/// In the model's own order after the start, so that its arrays are read in theirs.
Reached reach_with_backoff(const NgramView& view, const Buffer<Label>& labels, const Task& task) {
  Reached found(view, task);
  for (std::int64_t at = 0; at < found.histories.size(); ++at) {
    const NgramState state = found.histories[at];
    const NgramHistory& history = view.histories[state];
    if (history.backoff_score != kImpossible) found.number(history.backoff_state);
    for (std::int32_t index = view.begin(state); index < view.end(state); ++index) {
      const NgramEntry& entry = view.entries[index];
      if (labels[entry.word] >= 0 && entry.score != kImpossible) found.number(entry.next);
    }
    task.advance(10 + 3 * std::int64_t{view.end(state) - view.begin(state)});
  }
  Reached ordered(view, task);
  for (NgramState state = 0; state < view.num_states; ++state) {
    if (found.numbers[state] == kNoState) continue;
    ordered.number(state);
    ordered.entries += view.end(state) - view.begin(state);
  }
  return ordered;
}

/// `view.step` for every word at once: longer histories overwrite what shorter ones gave.
void step_all_words(const NgramView& view, NgramState state, Buffer<NgramStep>& chain,
                    Buffer<NgramStep>& steps) {
  chain.clear();
  chain.push_back({0, state});
  while (chain.back().next != kEmptyHistory) {
    const NgramHistory& history = view.histories[chain.back().next];
    chain.push_back({chain.back().score + history.backoff_score, history.backoff_state});
  }
  for (; !chain.empty(); chain.pop_back()) {
    const NgramStep backed_off = chain.back();
    for (std::int32_t at = view.begin(backed_off.next); at < view.end(backed_off.next); ++at) {
      const NgramEntry& entry = view.entries[at];
      steps[entry.word] = {backed_off.score + entry.score, entry.next};
    }
  }
}

}  // namespace

Draft ngram_graph(const NgramModel& model, std::span<const Label> word_labels, Label backoff_label,
                  const Task& task) {
  const NgramView view = model.view();
  const Buffer<Label> labels = arc_labels(view, word_labels, task);
  const Reached reached = reach_with_backoff(view, labels, task);
  const bool backs_off_first = std::ranges::none_of(
      labels, [&](Label label) { return 0 <= label && label < backoff_label; });

  Draft draft(task, false);
  draft.reserve(reached.entries + 2 * reached.histories.size());
  for (State source = 0; source < reached.histories.size(); ++source) {
    const NgramState state = reached.histories[source];
    const auto add = [&](NgramState next, Label label, float score) {
      if (score != kImpossible) draft.arcs.push_back({source, reached.numbers[next], label, score});
    };
    const auto add_backoff_if = [&](bool is_its_turn) {
      const NgramHistory& history = view.histories[state];
      if (is_its_turn && state != kEmptyHistory) {
        add(history.backoff_state, backoff_label, history.backoff_score);
      }
    };
    add_backoff_if(backoff_label < kFinal);
    if (view.end_word == kNoWord) {
      draft.add_final(source, 0);
    } else if (const NgramEntry* end = view.find(state, view.end_word)) {
      add(state, kFinal, end->score);
    }
    add_backoff_if(backoff_label > kFinal && backs_off_first);
    for (std::int32_t at = view.begin(state); at < view.end(state); ++at) {
      const NgramEntry& entry = view.entries[at];
      if (labels[entry.word] >= 0) add(entry.next, labels[entry.word], entry.score);
    }
    add_backoff_if(!backs_off_first);
    task.advance(20 + 6 * std::int64_t{view.end(state) - view.begin(state)});
  }
  draft.finish(reached.histories.size(), task);
  return draft;
}

Draft expanded_ngram_graph(const NgramModel& model, std::span<const Label> word_labels,
                           const Task& task) {
  const NgramView view = model.view();
  const Buffer<Label> labels = arc_labels(view, word_labels, task);
  const std::int64_t words = std::ranges::count_if(labels, [](Label label) { return label >= 0; });
  const std::int64_t states = reach_with_backoff(view, labels, task).histories.size();
  const std::int64_t most_arcs = states * (words + 1);
  if (most_arcs > task.budget().available() / std::int64_t{sizeof(Arc)}) {
    task.fail<LimitError>(
        "exact back-off gives each of ", states, " histories an arc for each of ", words,
        " words, at ", sizeof(Arc), " bytes an arc, but memory_limit is ",
        task.call().context().memory_limit,
        " bytes; use backoff=\"epsilon\" or a lower order, or raise memory_limit");
  }

  Draft draft(task, false);
  draft.reserve(most_arcs);
  Reached reached(view, task);
  auto chain = task.buffer<NgramStep>(kNumbering);
  auto steps = task.buffer<NgramStep>(kNumbering, view.num_words);
  for (State source = 0; source < reached.histories.size(); ++source) {
    step_all_words(view, reached.histories[source], chain, steps);
    const auto end = static_cast<float>(view.end_score(reached.histories[source]));
    if (end != kImpossible) draft.add_final(source, end);
    for (WordId word = 0; word < view.num_words; ++word) {
      const auto score = static_cast<float>(steps[word].score);
      if (labels[word] < 0 || score == kImpossible) continue;
      draft.arcs.push_back({source, reached.number(steps[word].next), labels[word], score});
    }
    task.advance(6 * std::int64_t{view.num_words});
  }
  draft.finish(reached.histories.size(), task);
  return draft;
}

}  // namespace detail

Fsa NgramLm::to_fsa(const Symbols& symbols, const NgramFsaOptions& options,
                    const Context& context) const {
  using namespace detail;
  const Call call("NgramLm.to_fsa", context);
  return run_task(call, 10.0 * model_->view().num_entries, [&](const Task& task) {
    std::vector<std::string_view> list = words();
    Symbols table = symbols;
    Buffer<Label> labels;
    if (symbols.empty()) {
      labels = task.buffer<Label>(kNumbering, std::ssize(list));
      std::iota(labels.begin(), labels.end(), 1);
      std::vector<Symbols::Entry> entries;
      entries.reserve(list.size());
      for (const Label label : labels) entries.push_back({label, std::string(list[label - 1])});
      table = Symbols::from_entries(std::move(entries));
    } else {
      name_space(list, symbols, options.separator);
      labels = match_words(list, symbols, "the symbols", task);
    }
    return detail::to_fsa(options.backoff == Backoff::exact
                              ? expanded_ngram_graph(*model_, labels, task)
                              : ngram_graph(*model_, labels, kEpsilon, task),
                          table);
  });
}

}  // namespace pathsum
