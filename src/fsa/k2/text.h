// k2's text form of one automaton: OpenFst's, with any number of extra columns of labels.
//
// An arc's line has its source, destination and label, then the plain columns, then the ragged ones
// in square brackets, and then its score. The final state has a line of its own. In OpenFst's
// dialect, scores are costs, any state may start, and a line for each final state gives its cost.
#pragma once

#include <string>
#include <string_view>

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

/// The result's columns are the plain ones, and then the splits and values of each ragged one.
Made read_text(std::string_view text, bool is_openfst, int plain_columns, int ragged_columns,
               const Task& task);

/// Scores have six digits. The automaton is on the host.
std::string write_text(const Fsa& a, bool is_openfst, std::span<const Indexes> plain_columns,
                       std::span<const Lists> ragged_columns, const Task& task);

}  // namespace pathsum::detail::k2
