// Which word of a lexicon each arc of a grammar reads.
#pragma once

#include "core/task.h"
#include "pathsum/graphs.h"

namespace pathsum::detail {

struct GrammarWords {
  /// The one given, or the grammar's words spelled in the tokens given.
  Lexicon lexicon;
  /// For each arc, as `word_trees` takes them. Back-off and sentence markers are kEpsilon.
  Buffer<Label> words;
};

/// The grammar is a single automaton on the host. With `has_markers`, symbols such as `#0` and
/// `<s>` are no words; in one made from an n-gram model, every symbol on an arc is a word.
GrammarWords grammar_words(const LexiconOrTokens& lexicon, const Fsa& grammar, bool has_markers,
                           const Task& task);

}  // namespace pathsum::detail
