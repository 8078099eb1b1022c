// A lattice as a search makes it. It is pruned whenever it has trebled, which takes linear time.
#pragma once

#include <cstdint>

#include "decode/lattice.h"

namespace pathsum::detail::decode {

class LatticeBuilder {
 public:
  /// It narrows its beam rather than keep more than `most_bytes`.
  LatticeBuilder(Budget& budget, double beam, std::int64_t most_bytes);

  double beam() const { return beam_; }
  bool is_tightened() const { return is_tightened_; }

  /// Links must be added frame by frame, those that read it first.
  Buffer<LatticeNode> nodes;
  Buffer<Link> links;

  bool is_due() const { return bytes() >= due_; }
  /// Keeps what is within the beam of the best way to one of the `frontier`, which it renumbers. As
  /// a last resort it keeps fewer of those, from the front.
  void prune(Buffer<std::int32_t>& frontier, const Task& task);
  /// The last node must be the final one.
  LatticeGraph finish(const Task& task) &&;

 private:
  std::int64_t bytes() const {
    return links.size() * std::int64_t{sizeof(Link)} +
           nodes.size() * std::int64_t{sizeof(LatticeNode) + sizeof(Cost)};
  }
  /// Leaves each node's next in `numbers_`.
  void find_costs(std::span<const std::int32_t> frontier, const Task& task);
  void drop_ties(std::int32_t most_ways_in);
  void drop_beyond_beam(std::span<std::int32_t> frontier);

  double beam_;
  std::int64_t most_bytes_;
  std::int64_t due_;
  bool is_tightened_ = false;
  Buffer<Cost> costs_;  ///< from each node to the frontier
  Buffer<std::int32_t> numbers_;
};

}  // namespace pathsum::detail::decode
