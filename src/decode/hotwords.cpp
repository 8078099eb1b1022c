#include "decode/hotwords.h"

#include <bit>
#include <unordered_set>

#include "core/groups.h"
#include "fsa/draft.h"
#include "lang/ngram_sentence.h"
#include "lang/unicode.h"
#include "lang/word_match.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kHotwords = "the hotwords";

/// Turns hotwords into the symbols that the automaton reads.
class Patterns {
 public:
  Patterns(std::span<const Hotword> hotwords, const Setup& setup)
      : model_(*setup.model), settings_(setup.settings) {
    for (const Hotword& hotword : hotwords) {
      const auto words = splitter_.words_of(hotword.text);
      if (words.size() == 1 && hotword.boost >= 0)
        single_words_.insert(case_folded(bare_word(words[0])));
    }
  }

  /// Without any sign of where words break, a hotword may be anywhere in the text.
  bool has_breaks() const {
    return model_.mode == Mode::spelled ||
           (model_.mode == Mode::tokens && model_.alphabet.shows_breaks);
  }

  /// Gives the reward, or nothing if the decoder cannot say the hotword.
  std::optional<double> spell(const Hotword& hotword, std::vector<Symbol>& symbols) {
    symbols.assign(has_breaks() ? 1 : 0, HotwordAutomaton::kBreak);
    const auto words = splitter_.words_of(hotword.text);
    if (words.empty()) symbols.clear();
    double reward = hotword.boost;
    for (const std::string_view word : words) {
      const std::optional<double> price = append(word, symbols);
      if (!price) return std::nullopt;
      // A favoured word is spared its price: by its own hotword if it has one, so not again here.
      const bool is_spared =
          words.size() > 1 && single_words_.contains(case_folded(bare_word(word)));
      if (hotword.boost >= 0 && !is_spared) reward -= *price;
    }
    return reward;
  }

 private:
  /// Gives what the word scores for being unknown.
  std::optional<double> append(std::string_view word, std::vector<Symbol>& symbols) const {
    if (model_.mode == Mode::lexicon || model_.mode == Mode::graph) {
      const std::optional<Word> id = model_.word_finder().find(word);
      if (!id) return std::nullopt;
      symbols.push_back(*id);
      return 0;
    }
    std::vector<Symbol> spelling;
    const auto is_known = [&](std::string_view form) {
      spelling.clear();
      return model_.spelling.spell(form, spelling) && has_word(model_.tree, spelling);
    };
    const bool is_unknown = !is_known(word) && !is_known(bare_word(word)) && model_.has_tree();
    std::erase_if(spelling, [&](Symbol symbol) { return model_.alphabet.is_mark(symbol); });
    if (spelling.empty() || (is_unknown && !settings_.is_open())) return std::nullopt;
    symbols.insert(symbols.end(), spelling.begin(), spelling.end());
    if (has_breaks()) symbols.push_back(HotwordAutomaton::kBreak);
    const auto letters = static_cast<double>(spelling.size());
    return is_unknown ? settings_.unknown_score + settings_.unknown_letter_score * letters : 0;
  }

  const Model& model_;
  const Settings& settings_;
  SentenceSplitter splitter_;
  std::unordered_set<std::string> single_words_;
};

}  // namespace

HotwordAutomaton::HotwordAutomaton(std::span<const Hotword> hotwords, const Setup& setup,
                                   const Task& task)
    : states_(1) {
  Patterns speller(hotwords, setup);
  struct Pattern {
    std::int64_t first;
    std::int64_t size;
    double boost;
  };
  auto patterns = task.buffer<Pattern>(kHotwords);
  auto all_symbols = task.buffer<Symbol>(kHotwords);
  LostWords lost;
  std::vector<Symbol> symbols;
  for (const Hotword& hotword : hotwords) {
    if (const std::optional<double> reward = speller.spell(hotword, symbols)) {
      if (!symbols.empty()) patterns.push_back({all_symbols.size(), std::ssize(symbols), *reward});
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
  slots = slots_;
  states = states_;
  if (speller.has_breaks()) {
    add(std::array{kBreak}, 0);
    start = 1;
  }
  for (const auto [first, size, boost] : patterns)
    add(std::span(all_symbols).subspan(first, size), boost);
  link_fallbacks(task);
}

void HotwordAutomaton::add(std::span<const Symbol> symbols, double boost) {
  std::int32_t state = 0;
  const double first = start == 0 ? 0 : 1;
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
      states = states_;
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
