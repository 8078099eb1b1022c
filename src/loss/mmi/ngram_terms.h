// An n-gram model's scores as parameters: its entries', and then its histories' back-offs.
#pragma once

#include <cstdint>
#include <span>

#include "lang/ngram_view.h"
#include "loss/mmi/token_lm.h"

namespace pathsum::detail::mmi {

/// The empty history has none.
inline std::int64_t backoff_parameter(const NgramView& view, NgramState history) {
  return std::int64_t{view.num_entries} + history - 1;
}

/// `NgramView::step` with terms, after `before`. `term_of(parameter)` gives a parameter's.
template <class TermOf>
Step exact_step(const NgramView& view, NgramState history, WordId word, Term before,
                Formulas& formulas, TermOf term_of) {
  while (true) {
    if (const NgramEntry* entry = view.find(history, word)) {
      return {entry->next, formulas.times(before, term_of(entry - view.entries))};
    }
    before = formulas.times(before, term_of(backoff_parameter(view, history)));
    history = view.histories[history].backoff_state;
  }
}

/// The CTC topology composed with the model, whose back-off is exact. `tokens` has one for each
/// word, which is negative if it is never said.
Network ngram_denominator(const NgramView& view, std::span<const float> scores,
                          std::span<const Label> tokens, Label blank, Parameters parameters,
                          const Task& task);

}  // namespace pathsum::detail::mmi
