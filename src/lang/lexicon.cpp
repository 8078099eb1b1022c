#include "pathsum/lexicon.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "lang/lexicon_builder.h"
#include "lang/token_table.h"
#include "lang/word_match.h"

namespace pathsum {

struct Lexicon::Table {
  Tokens tokens;
  Symbols words;
  detail::Frozen<Label> spellings;
  detail::Frozen<Pronunciation> pronunciations;
};

namespace detail {
namespace {

constexpr std::int64_t kMostPronunciations = 1 << 28;

constexpr const char* kLexicon = "the lexicon";
constexpr std::int64_t kWorkPerWord = 1000;

void check_entry(const Lexicon::Entry& entry, const Tokens& tokens, const Task& task) {
  const auto fail = [&](const auto&... parts) {
    task.fail("the word ", in_quotes(entry.word), parts...);
  };
  if (entry.word.empty()) fail(" is empty");
  if (!is_utf8(entry.word)) fail(" is not UTF-8");
  if (entry.tokens.empty()) fail(" has a pronunciation with no tokens");
  if (!(entry.probability >= 0 && entry.probability <= 1)) {
    fail(" has the probability ", entry.probability, ", which is not from 0 to 1");
  }
  for (const Label id : entry.tokens) {
    if (id == tokens.blank()) {
      fail(" has the blank, ", in_quotes(*tokens.symbols().symbol(id)), ", in its pronunciation");
    }
    if (id < 0 || id >= tokens.size()) {
      fail(" has token ", id, ", but the ids are 0 to ", tokens.size() - 1);
    }
  }
}

Lexicon lexicon_of(std::span<const Lexicon::Entry> entries, const Tokens& tokens,
                   const Context& context) {
  const double work = kWorkPerWord * static_cast<double>(entries.size());
  return run_task(Call("Lexicon", context), work, [&](const Task& task) {
    LexiconBuilder builder(tokens, task);
    for (const Lexicon::Entry& entry : entries) {
      check_entry(entry, tokens, task);
      builder.add(entry.word, entry.tokens, entry.probability);
    }
    return std::move(builder).finish();
  });
}

}  // namespace

LexiconBuilder::LexiconBuilder(Tokens tokens, const Task& task)
    : tokens_(std::move(tokens)),
      task_(task),
      words_(task),
      rows_(task.budget(), kLexicon),
      spellings_(task.budget(), kLexicon) {}

void LexiconBuilder::add(std::string_view word, std::span<const Label> tokens, double probability) {
  if (rows_.size() == kMostPronunciations) {
    task_.fail<LimitError>("a lexicon can have at most ", kMostPronunciations, " pronunciations");
  }
  const std::optional<Label> separator = tokens_.separator();
  while (tokens.size() > 1 && tokens.back() == separator) tokens = tokens.first(tokens.size() - 1);
  while (tokens.size() > 1 && tokens.front() == separator) tokens = tokens.subspan(1);
  const std::int64_t first = spellings_.size();
  spellings_.append(tokens);
  const auto id = static_cast<Label>(find_or_add(words_, word)) + 1;
  rows_.push_back({id, first, spellings_.size(), probability});
  task_.advance(200);
}

Lexicon LexiconBuilder::finish() && {
  if (rows_.empty()) task_.fail("there are no words");
  const Frozen<Label> spellings = std::move(spellings_).freeze();
  const auto tokens_of = [&](const Row& row) {
    return spellings.items.subspan(row.first_token, row.end_token - row.first_token);
  };
  auto pronunciations = task_.buffer<Lexicon::Pronunciation>(kLexicon);
  std::ranges::sort(rows_, [&](const Row& a, const Row& b) {
    task_.advance(5);
    if (a.word != b.word) return a.word < b.word;
    if (std::ranges::equal(tokens_of(a), tokens_of(b))) return a.first_token < b.first_token;
    return std::ranges::lexicographical_compare(tokens_of(a), tokens_of(b));
  });
  for (const Row& row : rows_) {
    Lexicon::Pronunciation* last = pronunciations.empty() ? nullptr : &pronunciations.back();
    if (last != nullptr && last->word == row.word &&
        std::ranges::equal(last->tokens, tokens_of(row))) {
      last->probability = std::max(last->probability, row.probability);
    } else {
      pronunciations.push_back({row.word, tokens_of(row), row.probability});
    }
  }
  // Back into the order given, in which a word's first pronunciation is often its usual one.
  std::ranges::sort(pronunciations, {}, [](const Lexicon::Pronunciation& pronunciation) {
    return std::pair(pronunciation.word, pronunciation.tokens.data());
  });

  std::vector<Symbols::Entry> words;
  words.reserve(words_.size());
  for (WordId word = 0; word < words_.size(); ++word) {
    words.push_back({static_cast<Label>(word) + 1, std::string(words_.table()[word])});
  }
  return Lexicon(std::make_shared<Lexicon::Table>(
      Lexicon::Table{tokens_, Symbols::from_entries(std::move(words)), spellings,
                     std::move(pronunciations).freeze()}));
}

Lexicon spelled_lexicon(std::span<const std::string_view> words, const Tokens& tokens,
                        std::string_view source, const Task& task) {
  const Speller& speller = TokenTable::of(tokens).speller;
  LexiconBuilder builder(tokens, task);
  LostWords lost;
  std::vector<Label> ids;
  for (const std::string_view word : words) {
    task.advance(100 * std::ssize(word));
    if (word.empty() || !is_utf8(word))
      task.fail("the word ", in_quotes(word), " is empty or not UTF-8");
    if (is_marker(word)) continue;
    ++lost.total;
    ids.clear();
    if (speller.spell(word, ids)) {
      builder.add(word, ids, 1);
    } else {
      lost.add(word);
    }
  }
  if (lost.count > 0) {
    const std::string obstacle = in_quotes(speller.obstacle_in(lost.examples[0]));
    report_lost_words(
        lost, message(source, "cannot be spelled in the tokens, which lack ", obstacle, " for one"),
        "check that the tokens are letters or pieces of the words' language; phones "
        "need a lexicon",
        task);
  }
  return std::move(builder).finish();
}

}  // namespace detail

Lexicon::Lexicon(std::span<const Entry> entries, const Tokens& tokens, const Context& context)
    : Lexicon(detail::lexicon_of(entries, tokens, context)) {}

Lexicon Lexicon::spell(std::span<const std::string> words, const Tokens& tokens,
                       const Context& context) {
  using namespace detail;
  const std::vector<std::string_view> views(words.begin(), words.end());
  return run_task(Call("Lexicon.spell", context), kWorkPerWord * static_cast<double>(words.size()),
                  [&](const Task& task) { return spelled_lexicon(views, tokens, "", task); });
}

const Tokens& Lexicon::tokens() const { return table_->tokens; }
const Symbols& Lexicon::words() const { return table_->words; }

std::span<const Lexicon::Pronunciation> Lexicon::pronunciations() const {
  return table_->pronunciations.items;
}

std::span<const Lexicon::Pronunciation> Lexicon::pronunciations(Label word) const {
  return {std::ranges::lower_bound(pronunciations(), word, {}, &Pronunciation::word),
          std::ranges::upper_bound(pronunciations(), word, {}, &Pronunciation::word)};
}

}  // namespace pathsum
