// A leg's runners, and the lattice that leads to them, pruned on the GPU whenever it is full.
#pragma once

#include "decode/cuda/offers.cuh"

namespace pathsum::detail::decode {

class History {
 public:
  PATHSUM_DEVICE History(const Errand& errand, Team& team)
      : errand_(errand), team_(team), runners_(old_nodes()), nodes_(old_nodes()) {
    Team::for_own(0, runners_, [&](int at) {
      arrays().runners[at] = errand.runners[at];
      arrays().nodes[at] = {};
    });
    if (gpu::thread_index() == 0) arrays().frame_starts[0] = 0;
    __syncthreads();
  }

  PATHSUM_DEVICE int frames() const { return frames_; }
  PATHSUM_DEVICE int runner_count() const { return runners_; }
  PATHSUM_DEVICE const Runner& runner(int at) const { return arrays().runners[at]; }

  /// Whether another frame might not fit.
  PATHSUM_DEVICE bool is_full() const { return links_ > spare_links(); }
  /// Whether pruning would come round too often.
  PATHSUM_DEVICE bool is_half_full() const { return 2 * links_ > spare_links(); }

  /// Ends a frame, whose offers have been judged. The survivors become the runners.
  template <class Walker>
  PATHSUM_DEVICE void add_frame(const Offers& offers, const Walker& walker) {
    ++frames_;
    add_nodes(offers, walker);
    __syncthreads();
    add_links(offers);
    if (gpu::thread_index() == 0) arrays().frame_starts[frames_] = links_;
    __syncthreads();
  }

  /// Keeps what is within the lattice's beam of the best way to a runner, counting `cost(at)` for
  /// each of them. As `LatticeBuilder` prunes, so the host ends with the same lattice either way.
  template <class CostOfRunner>
  PATHSUM_DEVICE void prune(bool has_epsilons, CostOfRunner cost) {
    const Cost most = most_cost(errand_.pruning.lattice_beam);
    Cost* costs = arrays().costs;
    std::int32_t* numbers = arrays().numbers;
    Team::for_own(0, nodes_, [&](int at) { costs[at] = kUnreachable; });
    __syncthreads();
    Team::for_own(0, runners_, [&](int at) { costs[runner(at).node] = cost(at); });
    __syncthreads();
    for (int frame = frames_; frame-- > 0;) {
      while (has_epsilons && relax<true>(frame, most)) {
      }
      relax<false>(frame, most);
    }

    nodes_ = team_.keep_if(arrays().nodes, nodes_, numbers, [&](int at, const LatticeNode&) {
      return at < old_nodes() || costs[at] <= most;
    });
    links_ = team_.keep_if(arrays().links, links_, nullptr, [&](int, Link& link) {
      const bool is_kept = link.is_within(most, costs[link.destination]);
      link.source = numbers[link.source];
      link.destination = numbers[link.destination];
      return is_kept;
    });
    runners_ = team_.keep_if(arrays().runners, runners_, nullptr, [&](int, Runner& each) {
      const bool is_kept = costs[each.node] <= most;
      each.node = numbers[each.node];
      return is_kept;
    });
    find_frame_starts();
  }

  /// Copies it all to the wave's output, and says so in `outcome`. `offset` is in shared memory.
  PATHSUM_DEVICE void hand_in(const Wave& wave, std::int64_t& offset, Outcome& outcome) const {
    const int new_nodes = nodes_ - old_nodes();
    if (gpu::thread_index() == 0) {
      const auto bytes = static_cast<unsigned long long>(output_bytes(runners_, new_nodes, links_));
      offset = static_cast<std::int64_t>(atomicAdd(wave.output_used, bytes));
    }
    __syncthreads();
    std::byte* output = wave.output + offset;
    append(output, arrays().runners, runners_);
    append(output, arrays().nodes + old_nodes(), new_nodes);
    append(output, arrays().links, links_);
    outcome.offset = offset;
    outcome.runners = runners_;
    outcome.new_nodes = new_nodes;
    outcome.links = links_;
    outcome.frames = frames_;
  }

 private:
  static constexpr int kNoNode = -1;

  PATHSUM_DEVICE const LegArrays& arrays() const { return errand_.arrays; }
  /// Those of the runners that the leg started with, which keep their numbers.
  PATHSUM_DEVICE int old_nodes() const { return static_cast<int>(errand_.runners.size()); }
  PATHSUM_DEVICE int spare_links() const { return errand_.room.links - errand_.room.offers; }

  template <class T>
  PATHSUM_DEVICE static void append(std::byte*& output, const T* items, int count) {
    Team::for_own(0, count, [&](int at) { reinterpret_cast<T*>(output)[at] = items[at]; });
    output += count * sizeof(T);
  }

  template <class Walker>
  PATHSUM_DEVICE void add_nodes(const Offers& offers, const Walker& walker) {
    // One sum counts both the nodes and the runners.
    constexpr int kRunner = 1 << 16;
    runners_ = 0;
    for (int first = 0; first < offers.size(); first += kThreads) {
      const int at = first + gpu::thread_index();
      const bool wins = at < offers.size() && offers.winner(at) == at;
      const bool survives = wins && offers.survives(at);
      // One that does not survive may have an epsilon to one that does.
      const bool is_node = survives || (wins && walker.may_have_epsilons(offers[at].move.next));
      const auto [before, total] = team_.prefix((is_node ? 1 : 0) + (survives ? kRunner : 0));
      const int node = nodes_ + before % kRunner;
      if (wins) arrays().node_of[at] = is_node ? node : kNoNode;
      if (is_node) {
        const Offer& offer = offers[at];
        arrays().nodes[node] = {errand_.frames_before + frames_,
                                walker.last_label(offer.move.next)};
        if (survives) {
          arrays().runners[runners_ + before / kRunner] = {offer.move.next, offer.score,
                                                           offer.move.ahead, node};
        }
      }
      nodes_ += total % kRunner;
      runners_ += total / kRunner;
    }
  }

  PATHSUM_DEVICE void add_links(const Offers& offers) {
    for (int first = 0; first < offers.size(); first += kThreads) {
      const int at = first + gpu::thread_index();
      Link link{};
      const bool is_link = at < offers.size() && make_link(offers, at, link);
      const auto [before, total] = team_.prefix(is_link ? 1 : 0);
      if (is_link) arrays().links[links_ + before] = link;
      links_ += total;
    }
  }

  PATHSUM_DEVICE bool make_link(const Offers& offers, int at, Link& link) const {
    const Offer& offer = offers[at];
    const double slack = offers.slack(at);
    link = {offer.move, offer.source, arrays().node_of[offers.winner(at)], as_slack(slack)};
    if (slack < 0 || link.destination == kNoNode) return false;
    if (link.label != kEpsilon) return true;
    // A state's epsilons were followed again each time that it improved.
    const int source = offers.winner(offer.source);
    link.source = arrays().node_of[source];
    return source == offer.source || offers.winner(at) == at;
  }

  /// Takes the costs back over one kind of a frame's links. Gives whether any fell.
  template <bool IsEpsilon>
  PATHSUM_DEVICE bool relax(int frame, Cost most) const {
    auto* costs = reinterpret_cast<unsigned long long*>(arrays().costs);
    bool has_fallen = false;
    Team::for_own(arrays().frame_starts[frame], arrays().frame_starts[frame + 1], [&](int at) {
      const Link& link = arrays().links[at];
      if ((link.label == kEpsilon) != IsEpsilon) return;
      // An epsilon's destination may be falling too.
      const auto beyond = static_cast<Cost>(IsEpsilon ? atomicOr(costs + link.destination, 0ULL)
                                                      : costs[link.destination]);
      if (!link.is_within(most, beyond)) return;
      const auto cost = static_cast<unsigned long long>(add_costs(beyond, cost_of(link.slack)));
      has_fallen |= atomicMin(costs + link.source, cost) > cost;
    });
    return __syncthreads_or(has_fallen) != 0;
  }

  /// Every frame has a link, since the runners can be reached.
  PATHSUM_DEVICE void find_frame_starts() const {
    const auto frames_after = [&](int at) {
      return at < 0 ? 0
                    : arrays().nodes[arrays().links[at].destination].frames - errand_.frames_before;
    };
    Team::for_own(0, links_, [&](int at) {
      if (const int frame = frames_after(at - 1); frames_after(at) != frame)
        arrays().frame_starts[frame] = at;
    });
    if (gpu::thread_index() == 0) arrays().frame_starts[frames_] = links_;
    __syncthreads();
  }

  const Errand& errand_;
  Team& team_;

  // Every thread has the same values of these.
  int runners_;
  int nodes_;
  int links_ = 0;
  int frames_ = 0;
};

}  // namespace pathsum::detail::decode
