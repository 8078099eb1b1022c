// LG, built at its final size.
//
// Composing L with G, determinizing and minimizing leaves a tree of pronunciations at each state of
// G, whose branches are shared from the point where their word is known. This builds those trees
// from the sorted pronunciations. Where words end together, or one ends inside another, an epsilon
// arc stands where the disambiguation symbol would, so G need not be determinizable. The time is
// linear in the tokens on G's arcs, but for sorting each state's arcs.
#pragma once

#include <span>

#include "fsa/draft.h"
#include "pathsum/lexicon.h"

namespace pathsum::detail {

/// `words` has, for each arc of the grammar, its word's id, kEpsilon, kFinal, or kNoWordArc.
inline constexpr Label kNoWordArc = 0;
Draft word_trees(const Lexicon& lexicon, const Graph& grammar, std::span<const Label> words,
                 const Task& task);

}  // namespace pathsum::detail
