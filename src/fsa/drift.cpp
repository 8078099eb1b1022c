#include "fsa/drift.h"

#include <algorithm>
#include <bit>

#include "fsa/score_resolution.h"
#include "fsa/semiring.h"

namespace pathsum::detail {
namespace {

using Members = Buffer<Member>;

Members copy_of(Subset subset, const Task& task) {
  Members copy = task.buffer<Member>("a subset of states");
  copy.append(subset);
  return copy;
}

void assign(Members& to, Subset from) {
  to.clear();
  to.append(from);
}

/// The largest of some values less the smallest. Only that counts, since residuals are relative.
template <class Value>
double spread(std::int64_t count, Value value) {
  double high = kNoPath;
  double low = -kNoPath;
  for (std::int64_t index = 0; index < count; ++index) {
    high = std::max(high, value(index));
    low = std::min(low, value(index));
  }
  return high - low;
}

/// Whether the residuals, moved on as if `before` to `after` had been repeated far more often than
/// kMostTurns, still move the same way. A turn never takes them further from a place where they
/// would settle, so there is then no such place within reach.
bool drifts_far_on(SubsetStepper& stepper, Subset before, Subset after, std::span<const Label> loop,
                   std::int64_t turns, const Task& task) {
  constexpr double kFar = 20 * kMostTurns;
  const auto change = [&](std::int64_t at) { return after[at].residual - before[at].residual; };
  const double speed = spread(std::ssize(after), change);
  if (speed < 4 * kScoreResolution * static_cast<double>(turns)) return false;

  const auto far = [&](std::int64_t at) { return before[at].residual + kFar * change(at); };
  Members subset = copy_of(before, task);
  for (std::int64_t at = 0; at < subset.size(); ++at) subset[at].residual = far(at);
  for (const Label label : loop) stepper.follow(subset, label);
  const auto surprise = [&](std::int64_t at) { return subset[at].residual - far(at) - change(at); };
  return spread(subset.size(), surprise) < speed / 4;
}

std::int32_t longest_delay(Subset subset, const LabelStrings& strings) {
  std::int32_t longest = 0;
  for (const Member& member : subset) longest = std::max(longest, strings.length(member.delayed));
  return longest;
}

bool is_parting(Subset before, Subset after, const LabelStrings& strings) {
  double fall = 0;
  for (std::size_t at = 0; at < after.size(); ++at)
    fall += before[at].residual - after[at].residual;
  return fall > 0 || longest_delay(after, strings) > longest_delay(before, strings);
}

}  // namespace

Drift drift_round(SubsetStepper& stepper, Subset subset, std::span<const Label> loop,
                  std::int64_t& labels_read, const Task& task) {
  // After as many rounds as there are pairs of states, any two paths have looped together. If such
  // loops leave delays alone, as they must for there to be an end, no delay is new from then on.
  const std::int64_t rounds_for_delays =
      std::min(std::ssize(subset) * std::ssize(subset), kMostDelayingTurns);
  std::int32_t record_delay = longest_delay(subset, stepper.strings());

  Members now = copy_of(subset, task);
  Members last_turn = copy_of(subset, task);
  Members last_round = copy_of(subset, task);
  Members landmark = copy_of(subset, task);  // moved at powers of two, to notice any period
  std::int64_t turns = 0;
  for (std::int64_t round = 1; turns < kMostTurns; ++round) {
    assign(last_round, now);
    for (const Label label : loop) {
      ++labels_read;
      stepper.follow(now, label);
      if (!have_same_states(now, subset)) continue;
      if (are_equal(now, last_turn)) return Drift::none;
      assign(last_turn, now);
      ++turns;
    }
    if (are_equal(now, landmark)) return Drift::none;
    if (const std::int32_t delay = longest_delay(now, stepper.strings()); delay > record_delay) {
      if (round > rounds_for_delays) return Drift::of_outputs;
      record_delay = delay;
    }
    if (std::has_single_bit(static_cast<std::uint64_t>(round))) {
      if (drifts_far_on(stepper, last_round, now, loop, turns / round, task)) break;
      // Residuals that are closing up may take long to settle, and other loops are waiting.
      if (round >= 8 && !is_parting(landmark, now, stepper.strings())) return Drift::none;
      assign(landmark, now);
    }
  }
  return Drift::of_scores;
}

}  // namespace pathsum::detail
