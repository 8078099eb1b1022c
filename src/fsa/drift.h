// Telling whether a loop makes new subsets without end.
//
// Where an input leads from one subset to another with the same states, it can be repeated, and the
// subsets either come round again or drift apart for ever. Repeating it here, without keeping the
// subsets, finds out which long before a search of every input would.
#pragma once

#include <cstdint>
#include <span>

#include "fsa/subset_stepper.h"

namespace pathsum::detail {

/// A loop whose residuals have not settled after so many turns is taken never to.
inline constexpr std::int64_t kMostTurns = 50'000;
/// Likewise, one whose outputs are delayed further than ever after so many.
inline constexpr std::int64_t kMostDelayingTurns = 256;

enum class Drift : std::uint8_t { none, of_scores, of_outputs };

/// `none` means that no drift was shown. `loop` must lead from `subset` to the same states.
/// `labels_read` counts up as it is repeated, for the sake of a Clash.
Drift drift_round(SubsetStepper& stepper, Subset subset, std::span<const Label> loop,
                  std::int64_t& labels_read, const Task& task);

}  // namespace pathsum::detail
