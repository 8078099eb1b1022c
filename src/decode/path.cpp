#include "decode/path.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "lang/token_names.h"

namespace pathsum::detail::decode {
namespace {

using Runs = std::span<const Path::Run>;

/// Whether the token is part of no word.
bool is_gap(const Path::Run& run, const Model& model) {
  if (!model.parts.tokens) return false;
  const TokenMeaning& meaning = model.alphabet[run.token];
  return meaning.is_silent ||
         (meaning.before == Break::always && model.spelling.text_of(run.token).empty());
}

Runs trimmed(Runs runs, const Model& model) {
  while (!runs.empty() && is_gap(runs.front(), model)) runs = runs.subspan(1);
  while (!runs.empty() && is_gap(runs.back(), model)) runs = runs.first(runs.size() - 1);
  return runs;
}

std::vector<WordRuns> words_that_end_at_events(const Path& path, const Model& model) {
  std::vector<WordRuns> words;
  words.reserve(path.events.size() + 1);
  const Runs runs = path.runs;
  std::int32_t first = 0;
  for (const auto [word, end] : path.events) {
    words.push_back({word, trimmed(runs.subspan(first, end - first), model)});
    first = end;
  }
  // The start of a word is worth showing, unless it is phones.
  const Runs unfinished = trimmed(runs.subspan(first), model);
  if (!unfinished.empty() && (model.mode != Mode::lexicon || model.alphabet.shows_breaks)) {
    words.push_back({kSpelled, unfinished});
  }
  return words;
}

std::vector<Runs> runs_between_breaks(Runs runs, const Model& model) {
  std::vector<Runs> groups;
  for (auto first = runs.begin(); first != runs.end();) {
    const auto last = std::find_if(first + 1, runs.end(), [&](const Path::Run& run) {
      return model.alphabet[run.token].before == Break::always;
    });
    const Runs group = trimmed({std::exchange(first, last), last}, model);
    if (!group.empty()) groups.push_back(group);
  }
  return groups;
}

/// A graph may say a word anywhere in it, so the tokens' own breaks are better where they fit.
std::vector<WordRuns> words_of_graph(const Path& path, const Model& model) {
  std::vector<WordRuns> words;
  const Runs runs = path.runs;
  const std::int64_t count = std::ssize(path.events);
  if (model.alphabet.shows_breaks) {
    const std::vector<Runs> groups = runs_between_breaks(runs, model);
    const std::int64_t surplus = std::ssize(groups) - count;
    if (surplus == 0 || (surplus > 0 && !path.is_complete)) {
      for (std::int64_t at = 0; at < count; ++at)
        words.push_back({path.events[at].word, groups[at]});
      return words;
    }
  }
  std::int64_t first = 0;
  for (std::int64_t at = 0; at < count; ++at) {
    // Each word gets a token, as long as there are enough.
    const std::int64_t latest = std::max(first, std::ssize(runs) - (count - 1 - at));
    const std::int64_t wanted = at + 1 < count ? path.events[at + 1].runs_before : latest;
    const std::int64_t end = std::min(std::max(wanted, first + 1), latest);
    words.push_back({path.events[at].word, trimmed(runs.subspan(first, end - first), model)});
    first = end;
  }
  return words;
}

std::string text_of(const WordRuns& word, const Model& model) {
  if (word.word != kSpelled) {
    const auto name = model.words().symbol(word.word);
    return name ? std::string(*name) : std::to_string(word.word);
  }
  std::string text;
  for (const Path::Run& run : word.runs) text += model.spelling.text_of(run.token);
  if (is_utf8(text) && text.find(kWordStart) == std::string::npos) return text;
  std::vector<Label> tokens;
  for (const Path::Run& run : word.runs) tokens.push_back(run.token);
  return model.parts.tokens->text(tokens);
}

double confidence_of(Runs runs) {
  double sum = 0;
  double frames = 0;
  for (const Path::Run& run : runs) {
    sum += run.acoustic;
    frames += run.end - run.start;
  }
  return runs.empty() ? 0 : std::exp(sum / frames);
}

}  // namespace

std::vector<WordRuns> words_of(const Path& path, const Model& model) {
  return model.mode == Mode::graph ? words_of_graph(path, model)
                                   : words_that_end_at_events(path, model);
}

Hypothesis hypothesis_of(const Path& path, const Setup& setup) {
  const Model& model = *setup.model;
  Hypothesis hypothesis;
  hypothesis.lm_weight = setup.settings.lm_weight;
  hypothesis.score = path.totals.score;
  hypothesis.acoustic_score = path.totals.acoustic;
  hypothesis.lm_score = path.totals.lm;
  hypothesis.complete = path.is_complete;
  hypothesis.tokens.reserve(path.runs.size());
  for (const Path::Run& run : path.runs) {
    hypothesis.tokens.push_back({run.token, run.start, run.end, confidence_of({&run, 1})});
  }
  const std::vector<WordRuns> words = words_of(path, model);
  hypothesis.words.reserve(words.size());
  std::int64_t previous_end = 0;
  for (const WordRuns& word : words) {
    WordSpan span{text_of(word, model), 0, 0, confidence_of(word.runs)};
    if (span.word.empty()) continue;
    // A graph may have a word with no tokens, which is given the frame after the word before.
    span.end = word.runs.empty() ? std::min<std::int64_t>(previous_end + 1, path.frames)
                                 : word.runs.back().end;
    span.start =
        word.runs.empty() ? std::max<std::int64_t>(span.end - 1, 0) : word.runs.front().start;
    previous_end = span.end;
    if (!hypothesis.text.empty()) hypothesis.text += ' ';
    hypothesis.text += span.word;
    hypothesis.words.push_back(std::move(span));
  }
  return hypothesis;
}

void sort_by_score(std::vector<Hypothesis>& hypotheses) {
  std::vector<std::pair<double, Hypothesis*>> order;
  order.reserve(hypotheses.size());
  for (Hypothesis& each : hypotheses) order.emplace_back(-each.score, &each);
  std::ranges::sort(order);
  std::vector<Hypothesis> sorted;
  sorted.reserve(order.size());
  for (const auto& each : order) sorted.push_back(std::move(*each.second));
  hypotheses = std::move(sorted);
}

}  // namespace pathsum::detail::decode
