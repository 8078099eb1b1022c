// A leg is a run of frames that a GPU searches for a `Search`. What lasts from one leg to the next
// stays on the host, so a kernel is a function of its arguments, and a failed one changes nothing.
#pragma once

#include <cstdint>
#include <span>

#include "decode/links.h"

namespace pathsum::detail::decode {

/// A path that is still in the running. Those that start a leg have its first nodes, one each.
struct Runner {
  Key key;
  double score;
  float ahead;
  std::int32_t node;

  PATHSUM_INLINE double rank() const { return score + ahead; }
};

struct Pruning {
  double beam;
  /// 0 without a lattice.
  double lattice_beam;
  std::int32_t max_active;
  /// Without one, each node keeps only its best link.
  bool keeps_lattice;
};

/// What a leg found. The first link into a node that has no slack is the best way into it.
struct Leg {
  std::span<const Runner> runners;
  std::span<const LatticeNode> new_nodes;
  std::span<const Link> links;
  std::int32_t frames;
  bool is_tightened;
  bool has_passed_over;
};

}  // namespace pathsum::detail::decode
