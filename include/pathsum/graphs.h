// Decoding graphs, each in one call.
//
// Each is a transducer from columns to the lexicon's word ids, with both symbol tables and no
// disambiguation symbols. It has one path for each choice of a path in the language model, of
// pronunciations and of separators, so its totals are right in either semiring. If the tokens have
// a separator, one or more stand between words, and any number at either end.
//
// In place of a lexicon, tokens mean that the model's words are spelled in them. A model that is an
// automaton names its words by its symbols or, if it has none, by the lexicon's ids. Words that are
// not in the lexicon, or cannot be spelled, are dropped with a warning, or an error if they are
// most.
#pragma once

#include <variant>

#include "pathsum/fsa.h"
#include "pathsum/lexicon.h"
#include "pathsum/ngram.h"
#include "pathsum/tokens.h"

namespace pathsum {

/// Where words' tokens come from: a lexicon, or the words' spelling.
using LexiconOrTokens = std::variant<Lexicon, Tokens>;
/// A language model over words.
using WordModel = std::variant<NgramLm, Fsa>;

/// Reads the tokens of any sequence of words. Each word is output on its first token, which suits
/// composition.
Fsa build_l(const Lexicon& lexicon, const Context& context = {});

/// Reads the tokens of the model's sentences. Words share their prefixes and their endings, and
/// each score comes as early in its word as it can. An n-gram's back-off is an epsilon arc.
Fsa build_lg(const LexiconOrTokens& lexicon, const WordModel& lm, const Context& context = {});

/// LG behind the standard CTC topology: it reads a column for each frame.
Fsa build_hlg(const LexiconOrTokens& lexicon, const WordModel& lm, const Context& context = {});

}  // namespace pathsum
