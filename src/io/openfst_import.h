// From an automaton as OpenFst's files have it to ours.
#pragma once

#include "fsa/draft.h"
#include "io/files.h"

namespace pathsum::detail {

/// What a reader has found, with the file's own labels.
struct Imported {
  explicit Imported(const Task& task) : draft(task, true) {}

  /// Unfinished, in any order, with states below `num_states`.
  Draft draft;
  std::int64_t num_states = 0;
  State start = kNoState;
  Symbols input_symbols;
  Symbols output_symbols;
};

/// +inf or NaN if the cost is not one that an automaton can have. Never -0.
inline float score_of_cost(double cost) { return 0.0F - static_cast<float>(cost); }

/// The start state moves to the front, and the others keep their order.
Fsa to_fsa(Imported imported, const FsaReadOptions& options, const InputFile& file);

}  // namespace pathsum::detail
