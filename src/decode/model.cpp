#include "decode/model.h"

#include <algorithm>
#include <cmath>

#include "lang/ngram_model.h"
#include "lang/token_table.h"
#include "lang/unicode.h"
#include "lang/word_match.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kEntries = "the vocabulary";

enum Finder : std::uint8_t { kOfWords, kOfLm };  // NOLINT(cppcoreguidelines-use-enum-class)

void check_parts(const DecoderParts& parts, const Task& task) {
  if (parts.graph) {
    if (parts.lexicon) task.fail("give a graph or a lexicon, not both");
    return;
  }
  if (!parts.tokens) task.fail("give tokens, or a graph");
  if (!parts.words.empty() || parts.topology != Topology::none) {
    task.fail("words and topology describe a graph, but there is none");
  }
  if (parts.lexicon && !(parts.lexicon->tokens() == *parts.tokens)) {
    task.fail("the lexicon was made with other tokens; read it with these");
  }
  if (parts.lexicon && parts.lm_unit == LmUnit::tokens) {
    task.fail("with a lexicon, the language model must be of words");
  }
}

std::vector<std::string_view> words_as_tokens(const NgramLm& lm, const Tokens& tokens) {
  std::vector<std::string_view> words = lm.words();
  const Symbols& symbols = tokens.symbols();
  if (tokens.separator()) name_space(words, symbols, symbols.symbol(*tokens.separator()).value());
  return words;
}

bool is_model_of_tokens(const NgramLm& lm, const Tokens& tokens, const Task& task) {
  const std::vector<std::string_view> words = words_as_tokens(lm, tokens);
  if (std::ssize(words) > 4 * tokens.size() + 100) return false;
  const Buffer<Label> ids = closest_ids(words, tokens.symbols(), task);
  std::int64_t said = 0;
  std::int64_t matched = 0;
  std::int64_t single = 0;
  for (std::size_t word = 0; word < words.size(); ++word) {
    if (is_marker(words[word])) continue;
    ++said;
    matched += ids[static_cast<std::int64_t>(word)] >= 0 ? 1 : 0;
    single +=
        characters_of(words[word]).size() == 1 || ids[static_cast<std::int64_t>(word)] >= 0 ? 1 : 0;
  }
  // A model of characters may well have many that the tokens lack.
  const bool has_separator =
      !tokens.separator() || std::ranges::count(ids, *tokens.separator()) > 0;
  return has_separator && 10 * single >= 9 * said && 2 * matched >= said;
}

bool has_both_cases(const Tokens& tokens) {
  WordFinder finder;
  for (const auto& [id, symbol] : tokens.symbols().entries()) {
    if (!tokens.is_special(id)) finder.add(symbol, id);
  }
  return finder.tells_cases_apart();
}

}  // namespace

Model::Model(DecoderParts given, const Task& task)
    : parts(std::move(given)), given_unit(parts.lm_unit) {
  if (!parts.tokens && parts.lexicon) parts.tokens = parts.lexicon->tokens();
  check_parts(parts, task);
  if (parts.tokens) blank = parts.tokens->blank();
  if (parts.lm) read_lm(task);
  if (parts.graph) {
    read_graph(task);
  } else if (parts.lexicon) {
    read_lexicon(task);
  } else if (parts.lm && parts.lm_unit == LmUnit::words) {
    spell_lm_words(task);
  } else {
    set_alphabet(Alphabet(*parts.tokens, false, false));
  }
  tree = tree_.view();
}

void Model::set_alphabet(Alphabet made) {
  spelling = std::move(made);
  alphabet = spelling.view();
}

void Model::read_lm(const Task& task) {
  lm = NgramAccess::model_of(*parts.lm).view();
  if (parts.lm_unit == LmUnit::automatic) {
    const bool is_of_tokens =
        !parts.lexicon && !parts.graph && is_model_of_tokens(*parts.lm, *parts.tokens, task);
    parts.lm_unit = is_of_tokens ? LmUnit::tokens : LmUnit::words;
  }
  if (lm.unknown_word != kNoWord && lm.entries[lm.unknown_word].score != kImpossible) {
    unknown_word = lm.unknown_word;
    unknown_guess = lm.entries[unknown_word].score;
  }
  // ARPA files write -99 in base ten for a word that cannot be.
  constexpr float kAsGoodAsImpossible = -200;
  for (WordId word = 0; word < lm.num_words && unknown_word == kNoWord; ++word) {
    const float score = lm.entries[word].score;
    if (word != lm.start_word && score > kAsGoodAsImpossible)
      unknown_guess = std::min(unknown_guess, score);
  }
  has_token_lm = parts.lm_unit == LmUnit::tokens;
  if (!has_token_lm) return;
  const Buffer<Label> ids = match_words(words_as_tokens(*parts.lm, *parts.tokens),
                                        parts.tokens->symbols(), "the tokens", task);
  lm_words_.assign(parts.tokens->size(), unknown_word);
  lm_words = lm_words_;
  for (WordId word = 0; word < lm.num_words; ++word) {
    if (ids[word] >= 0) lm_words_[ids[word]] = word;
  }
}

float Model::guess_for(WordId word) const {
  if (!has_lm()) return 0;
  // A longer n-gram may allow what the 1-gram does not.
  constexpr float kLowestGuess = -30;
  return std::max(word == kNoWord ? unknown_guess : lm.entries[word].score, kLowestGuess);
}

void Model::spell_lm_words(const Task& task) {
  mode = Mode::spelled;
  const bool keeps_case = has_both_cases(*parts.tokens) && lm_word_finder().tells_cases_apart();
  set_alphabet(Alphabet(*parts.tokens, keeps_case, true));
  const WordTable& table = NgramAccess::model_of(*parts.lm).words();
  auto entries = task.buffer<WordTree::Entry>(kEntries);
  auto symbols = task.buffer<Symbol>(kEntries);
  std::vector<Symbol> letters;
  const auto add = [&](std::string_view text, WordId word) {
    letters.clear();
    if (!spelling.spell(text, letters)) return false;
    const bool is_repeat =
        !entries.empty() && entries.back().ending.lm_word == word &&
        std::ranges::equal(letters, std::span(symbols).last(entries.back().length));
    if (is_repeat) return true;
    entries.push_back({symbols.size(),
                       static_cast<std::int32_t>(letters.size()),
                       guess_for(word),
                       {kSpelled, word, 0}});
    symbols.append(letters);
    return true;
  };
  LostWords lost;
  for (WordId word = 0; word < lm.num_words; ++word) {
    if (is_marker(table[word])) continue;
    ++lost.total;
    if (!add(table[word], word)) lost.add(table[word]);
    if (spelling.has_cased_bytes()) add(case_folded(table[word]), word);
    task.advance(500);
  }
  report_lost_words(lost, "of the language model cannot be spelled in the tokens",
                    "if the tokens are phones, give a lexicon", task);
  tree_ = WordTree(entries, symbols, alphabet, task);
}

void Model::match_lm_words(Label highest, const char* holder, const Task& task) {
  task.budget().take((highest + std::int64_t{1}) * std::int64_t{sizeof(WordId)}, kEntries);
  lm_words_.assign(highest + std::int64_t{1}, unknown_word);
  lm_words = lm_words_;
  if (!parts.lm) return;
  const Buffer<Label> ids = match_words(parts.lm->words(), words(), holder, task);
  std::int64_t missing = words().size();
  for (WordId word = 0; word < lm.num_words; ++word) {
    if (ids[word] < 0) continue;
    if (ids[word] <= highest) lm_words_[ids[word]] = word;
    missing -= word == unknown_word ? 0 : 1;
  }
  if (unknown_word != kNoWord && missing > 1)
    unknown_share = -std::log(static_cast<float>(missing));
}

void Model::read_lexicon(const Task& task) {
  mode = Mode::lexicon;
  const Lexicon& lexicon = *parts.lexicon;
  set_alphabet(Alphabet(lexicon));
  match_lm_words(static_cast<Label>(lexicon.words().size()), "the lexicon", task);
  auto entries = task.buffer<WordTree::Entry>(kEntries);
  auto symbols = task.buffer<Symbol>(kEntries);
  for (const auto& [word, tokens, probability] : lexicon.pronunciations()) {
    const float score = static_cast<float>(std::log(probability)) + share_of_unknown(word);
    const bool is_sentence_marker =
        has_lm() && lm_words[word] != kNoWord &&
        (lm_words[word] == lm.start_word || lm_words[word] == lm.end_word);
    if (score == kImpossible || is_sentence_marker) continue;
    entries.push_back({symbols.size(),
                       static_cast<std::int32_t>(tokens.size()),
                       guess_for(lm_words[word]) + score,
                       {word, lm_words[word], score}});
    symbols.append(tokens);
  }
  tree_ = WordTree(entries, symbols, alphabet, task);
}

const Symbols& Model::words() const { return parts.lexicon ? parts.lexicon->words() : parts.words; }

const WordFinder& Model::word_finder() const {
  return *finders_.get<WordFinder>(kOfWords, [&] {
    auto finder = std::make_shared<WordFinder>();
    for (const auto& [id, word] : words().entries()) finder->add(word, id);
    return finder;
  });
}

const WordFinder& Model::lm_word_finder() const {
  return *finders_.get<WordFinder>(kOfLm, [&] {
    auto finder = std::make_shared<WordFinder>();
    const WordTable& table = NgramAccess::model_of(*parts.lm).words();
    for (WordId word = 0; word < lm.num_words; ++word) finder->add(table[word], word);
    return finder;
  });
}

std::shared_ptr<const Model> Model::with_lm(const NgramLm& other, const Task& task) const {
  {
    const std::scoped_lock lock(mutex_);
    if (rescorer_ &&
        &NgramAccess::model_of(*rescorer_->parts.lm) == &NgramAccess::model_of(other)) {
      return rescorer_;
    }
  }
  DecoderParts changed = parts;
  changed.lm = other;
  changed.lm_unit = given_unit;
  const std::shared_ptr<const Model> made = make_model(std::move(changed), task.call());
  const std::scoped_lock lock(mutex_);
  return rescorer_ = made;
}

Context for_building(Context context) {
  context.memory_limit = std::max(context.memory_limit, kDefaultMemoryLimit);
  return context;
}

std::shared_ptr<Model> make_model(DecoderParts parts, const Call& call) {
  const Context context = for_building(call.context());
  return run_task(Call(call.operation(), context), 1e8, [&](const Task& task) {
    return std::make_shared<Model>(std::move(parts), task);
  });
}

void Model::check_classes(std::int64_t classes, const Call& call) const {
  if (parts.tokens) TokenTable::of(*parts.tokens).check_classes(classes, call);
  if (classes <= std::max(highest_label, blank)) {
    call.fail("the graph reads column ", std::max(highest_label, blank), ", but the scores have ",
              classes, " classes; read a Kaldi graph with labels=\"shifted\"");
  }
}

}  // namespace pathsum::detail::decode
