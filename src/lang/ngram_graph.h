// An n-gram model as an acceptor, G. The time and memory are linear in the result.
#pragma once

#include <span>

#include "fsa/draft.h"
#include "lang/ngram_model.h"

namespace pathsum::detail {

/// A state for each history that a sentence can reach, with an arc for each of its n-grams and one
/// labelled `backoff_label` to the shorter history. The draft is finished.
///
/// `labels` has one for each of the model's words, as `match_words` gives them; a negative one
/// drops the word. `<s>` never has an arc, and `</s>` has the final ones. If labels rise with the
/// word ids, and `backoff_label` is below or above them all, the arcs are sorted by label.
Draft ngram_graph(const NgramModel& model, std::span<const Label> labels, Label backoff_label,
                  const Task& task);

/// The same with no back-off arcs: each state has an arc for each word that can follow it.
Draft expanded_ngram_graph(const NgramModel& model, std::span<const Label> labels,
                           const Task& task);

}  // namespace pathsum::detail
