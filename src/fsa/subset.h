// The sets of states that determinization makes its own states of.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <span>

#include "fsa/label_strings.h"
#include "fsa/score_resolution.h"
#include "fsa/semiring.h"

namespace pathsum::detail {

/// A state, with what its paths have written and scored that the result has not yet.
struct Member {
  State state;
  LabelString delayed;
  double residual;
};

/// Sorted by state, with each state once, and before following epsilons.
using Subset = std::span<const Member>;

inline constexpr Member kStartMember{0, kEmptyString, 0};

inline bool have_same_states(Subset a, Subset b) {
  return std::ranges::equal(a, b, {}, &Member::state, &Member::state);
}

/// Residuals are compared to the nearest multiple of kScoreResolution.
inline bool are_equal(Subset a, Subset b) {
  return std::ranges::equal(a, b, [](const Member& x, const Member& y) {
    return x.state == y.state && x.delayed == y.delayed &&
           score_cell(x.residual) == score_cell(y.residual);
  });
}

struct SubsetHashes {
  std::uint64_t of_states = 0;
  std::uint64_t of_all = 0;

  explicit SubsetHashes(Subset subset) {
    for (const Member& member : subset) {
      of_states = hash_with(of_states, member.state);
      of_all = hash_with(hash_with(of_all, member.delayed), score_cell(member.residual));
    }
    of_all = hash_with(of_all, of_states);
  }
};

/// Thrown when one input reaches a state with two outputs.
struct Clash : std::exception {
  Label label;  ///< the one being read, or epsilon if none was yet
  State state;
  LabelString first;
  LabelString second;

  Clash(Label read, const Member& a, const Member& b)
      : label(read), state(a.state), first(a.delayed), second(b.delayed) {}
};

/// Adds the paths of `other` to those of `into`, which is at the same state.
inline void merge(Member& into, const Member& other, Label label, Semiring semiring) {
  if (into.delayed != other.delayed) throw Clash(label, into, other);
  into.residual = plus(semiring, into.residual, other.residual);
}

/// The member after one of its state's arcs.
PATHSUM_INLINE Member moved(const Member& from, const Graph& graph, std::int64_t arc,
                            LabelStrings& strings) {
  Member to{graph.arcs[arc].destination, from.delayed, from.residual + graph.arcs[arc].score};
  if (graph.is_transducer) {
    const Label output = graph.outputs[arc];
    if (output != graph.epsilon && output != kFinal)
      to.delayed = strings.appended(to.delayed, output);
  }
  return to;
}

}  // namespace pathsum::detail
