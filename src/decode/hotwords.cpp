#include "decode/hotwords.h"

#include <bit>

#include "core/groups.h"
#include "fsa/draft.h"
#include "lang/ngram_sentence.h"
#include "lang/word_match.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kHotwords = "the hotwords";

/// Appends a word's symbols, or returns false if the decoder cannot say it. A word that the model
/// lacks has the terms for that added to its boost, as if it were in the vocabulary.
bool append_word(std::string_view word, const Setup& setup, std::vector<Symbol>& symbols,
                 double& boost) {
  const Model& model = *setup.model;
  if (model.mode == Mode::lexicon || model.mode == Mode::graph) {
    const std::optional<Word> id = model.word_finder().find(word);
    if (id) symbols.push_back(*id);
    return id.has_value();
  }
  std::vector<Symbol> spelling;
  const auto is_known = [&](std::string_view form) {
    spelling.clear();
    return model.alphabet.spell(form, spelling) && model.tree.has_word(spelling);
  };
  const bool is_unknown = !is_known(word) && !is_known(bare_word(word)) && model.has_tree();
  std::erase_if(spelling, [&](Symbol symbol) { return model.alphabet.is_mark(symbol); });
  const Settings& settings = setup.settings;
  if (spelling.empty() || (is_unknown && !settings.is_open())) return false;
  if (is_unknown) {
    boost -= settings.unknown_score +
             settings.unknown_letter_score * static_cast<double>(spelling.size());
  }
  symbols.insert(symbols.end(), spelling.begin(), spelling.end());
  symbols.push_back(HotwordAutomaton::kBreak);
  return true;
}

}  // namespace

HotwordAutomaton::HotwordAutomaton(std::span<const Hotword> hotwords, const Setup& setup,
                                   const Task& task)
    : states_(1) {
  const bool is_spelled = setup.model->mode == Mode::tokens || setup.model->mode == Mode::spelled;
  struct Pattern {
    std::int64_t first;
    std::int64_t size;
    double boost;
  };
  auto patterns = task.buffer<Pattern>(kHotwords);
  auto all_symbols = task.buffer<Symbol>(kHotwords);
  SentenceSplitter splitter;
  LostWords lost;
  std::vector<Symbol> symbols;
  for (const Hotword& hotword : hotwords) {
    double boost = hotword.boost;
    symbols.assign(is_spelled ? 1 : 0, kBreak);
    const auto words = splitter.words_of(hotword.text);
    if (std::ranges::all_of(words,
                            [&](auto word) { return append_word(word, setup, symbols, boost); })) {
      if (!words.empty()) patterns.push_back({all_symbols.size(), std::ssize(symbols), boost});
      all_symbols.append(symbols);
    } else {
      lost.add(hotword.text);
    }
    task.advance(200 * std::ssize(hotword.text));
  }
  if (lost.count > 0) {
    task.call().warn(
        message(lost.count, " of the ", hotwords.size(),
                " hotwords hold a word that this decoder cannot say, and were dropped: ",
                listed(lost.examples, lost.count)));
  }

  next_state(4 * all_symbols.size(), task);
  task.budget().take(all_symbols.size() * std::int64_t{sizeof(State) + 4 * sizeof(std::int32_t)},
                     kHotwords);
  slots_.resize(std::bit_ceil(static_cast<std::size_t>(2 * all_symbols.size() + 2)));
  if (is_spelled) {
    add(std::array{kBreak}, 0);
    start_ = 1;
  }
  for (const auto [first, size, boost] : patterns)
    add(std::span(all_symbols).subspan(first, size), boost);
  link_fallbacks(task);
}

void HotwordAutomaton::add(std::span<const Symbol> symbols, double boost) {
  std::int32_t state = 0;
  const double first = start_ == 0 ? 0 : 1;
  for (const Symbol symbol : symbols) {
    const double share =
        (states_[state].depth - first) / (static_cast<double>(symbols.size()) - first);
    if (share > 0)
      states_[state].promise = std::max(states_[state].promise, static_cast<float>(share * boost));
    std::int32_t& child = slots_[slot_of(state, symbol)];
    if (child == 0) {
      child = static_cast<std::int32_t>(states_.size());
      states_[state].child_bits |= std::uint64_t{1} << (symbol & 63);
      states_.push_back({.parent = state, .symbol = symbol, .depth = states_[state].depth + 1});
    }
    state = child;
  }
  // Of a hotword that is given twice, the last counts.
  states_[state].reward = static_cast<float>(boost);
}

void HotwordAutomaton::link_fallbacks(const Task& task) {
  const auto list = [&](auto add_state) {
    for (std::int32_t state = 1; state < std::ssize(states_); ++state)
      add_state(states_[state].depth, state);
  };
  const Groups<std::int32_t> by_depth(std::ranges::max(states_, {}, &State::depth).depth + 1, list,
                                      kHotwords, task);
  for (const std::int32_t index : by_depth.items) {
    State& state = states_[index];
    if (state.parent == 0) continue;
    state.fallback = next(states_[state.parent].fallback, state.symbol);
    state.reward += states_[state.fallback].reward;
    state.promise = std::max(state.promise, states_[state.fallback].promise);
  }
}

}  // namespace pathsum::detail::decode
