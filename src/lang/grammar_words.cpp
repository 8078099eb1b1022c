#include "lang/grammar_words.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "lang/lexicon_builder.h"
#include "lang/unicode.h"
#include "lang/word_match.h"
#include "lang/word_trees.h"

namespace pathsum::detail {
namespace {

constexpr const char* kWords = "the words of the language model's arcs";

bool is_silent(std::string_view symbol) {
  return is_marker(symbol) && case_folded(symbol) != kUnknownWord;
}

/// Each arc's kEpsilon or kFinal, or else `word_of(label)`.
template <class WordOf>
Buffer<Label> arc_words(const Fsa& grammar, const Task& task, WordOf word_of) {
  const FsaView& view = grammar.view();
  auto words = task.buffer<Label>(kWords, grammar.num_arcs());
  for (std::int64_t arc = 0; arc < words.size(); ++arc) {
    const Label label = view.arcs[arc].label;
    words[arc] = label == view.epsilon ? kEpsilon : label == kFinal ? kFinal : word_of(label);
    // Kaldi's and k2's grammars are transducers only in that back-off outputs nothing.
    if (view.is_transducer && view.outputs[arc] != label &&
        (view.outputs[arc] != view.epsilon || words[arc] != kEpsilon)) {
      task.fail("arc ", arc, " of lm outputs something other than it reads; make it an acceptor ",
                "with project(), or give it symbols that name its back-off label '#0'");
    }
    task.advance(3);
  }
  return words;
}

GrammarWords by_ids(const Lexicon& lexicon, const Fsa& grammar, const Task& task) {
  const std::int64_t count = lexicon.words().size();
  return {lexicon, arc_words(grammar, task, [&](Label label) {
            if (label < 1 || label > count) {
              task.fail("lm has label ", label, ", but the lexicon's words are 1 to ", count,
                        "; name its labels with with_symbols()");
            }
            return label;
          })};
}

/// Where a label is among the entries.
Label position_of(Label label, std::span<const Symbols::Entry> entries, const Task& task) {
  const std::int64_t guess = std::int64_t{label} - entries[0].id;
  if (guess >= 0 && guess < std::ssize(entries) && entries[guess].id == label) {
    return static_cast<Label>(guess);
  }
  const auto found = std::ranges::lower_bound(entries, label, {}, &Symbols::Entry::id);
  if (found == entries.end() || found->id != label) {
    task.fail("lm has label ", label, ", which its symbols do not name");
  }
  return static_cast<Label>(found - entries.begin());
}

GrammarWords by_symbols(const LexiconOrTokens& given, const Fsa& grammar, bool has_markers,
                        const Task& task) {
  const std::span<const Symbols::Entry> entries = grammar.input_symbols().entries();
  auto is_used = task.buffer<bool>(kWords, std::ssize(entries));
  auto is_word = task.buffer<bool>(kWords);
  for (const Symbols::Entry& entry : entries) {
    is_word.push_back(!has_markers || !is_silent(entry.symbol));
  }
  Buffer<Label> words = arc_words(grammar, task, [&](Label label) {
    const Label position = position_of(label, entries, task);
    is_used[position] = is_word[position];
    return is_word[position] ? position : kEpsilon;
  });

  auto used = task.buffer<std::string_view>(kWords);
  auto index_in_used = task.buffer<Label>(kWords);
  for (std::int64_t position = 0; position < std::ssize(entries); ++position) {
    index_in_used.push_back(static_cast<Label>(used.size()));
    if (is_used[position]) used.push_back(entries[position].symbol);
  }
  const Tokens* tokens = std::get_if<Tokens>(&given);
  const Lexicon lexicon = tokens != nullptr
                              ? spelled_lexicon(used, *tokens, "of the language model ", task)
                              : std::get<Lexicon>(given);
  // Spelling has reported what it lost.
  const Buffer<Label> ids = tokens != nullptr
                                ? closest_ids(used, lexicon.words(), task)
                                : match_words(used, lexicon.words(), "the lexicon", task);
  for (Label& word : words) {
    if (word < 0) continue;
    const Label id = ids[index_in_used[word]];
    word = id == kUnmatched ? kNoWordArc : id;
  }
  return {lexicon, std::move(words)};
}

}  // namespace

GrammarWords grammar_words(const LexiconOrTokens& lexicon, const Fsa& grammar, bool has_markers,
                           const Task& task) {
  if (!grammar.input_symbols().empty()) return by_symbols(lexicon, grammar, has_markers, task);
  if (std::holds_alternative<Tokens>(lexicon)) {
    task.fail("lm has no symbols, so there are no words to spell; name its labels with ",
              "with_symbols(), or give a Lexicon");
  }
  return by_ids(std::get<Lexicon>(lexicon), grammar, task);
}

}  // namespace pathsum::detail
