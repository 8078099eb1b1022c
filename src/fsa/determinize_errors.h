// Saying, with an example, why an automaton cannot be determinized.
#pragma once

#include <span>

#include "fsa/drift.h"
#include "fsa/subset_stepper.h"

namespace pathsum::detail {

struct LabelNames {
  const Symbols& inputs;
  const Symbols& outputs;
};

/// Following `input` from the start must end in a Clash. Throws an ArgumentError.
[[noreturn]] void fail_to_be_functional(SubsetStepper& stepper, std::span<const Label> input,
                                        const LabelNames& names, const Task& task);

/// Throws a LimitError.
[[noreturn]] void fail_to_settle(Drift drift, std::span<const Label> input,
                                 std::span<const Label> loop, const LabelNames& names,
                                 const Task& task);

}  // namespace pathsum::detail
