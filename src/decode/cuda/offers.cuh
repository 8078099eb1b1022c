// The offers of the frame in hand, and which of them win.
//
// They lie in an order that no race decides. Of those with one key, the first with the best score
// is the winner. The winners within the beam survive, or the best `max_active` of them.
#pragma once

#include "decode/cuda/team.cuh"
#include "decode/errand.h"

namespace pathsum::detail::decode {

class Offers {
 public:
  /// Most frames' tables fit here, where atomics are far quicker.
  struct Shared {
    static constexpr int kSlots = 2048;
    std::int32_t table[kSlots];
  };

  PATHSUM_DEVICE Offers(const Errand& errand, Shared& shared, Team& team)
      : errand_(errand), shared_(shared), team_(team) {}

  PATHSUM_DEVICE int size() const { return size_; }
  PATHSUM_DEVICE int room() const { return errand_.room.offers - size_; }
  PATHSUM_DEVICE Offer& operator[](int at) const { return errand_.arrays.offers[at]; }

  /// The least rank that a new offer needs.
  PATHSUM_DEVICE double cutoff() const { return cutoff_; }
  /// The least rank that a survivor had at the last `raise_cutoff`.
  PATHSUM_DEVICE double least_surviving() const { return least_; }

  PATHSUM_DEVICE void begin_frame(double beam) {
    size_ = slots_ = 0;
    beam_ = beam;
    cutoff_ = -kInfinity<double>;
  }

  /// Takes in so many that were written past the end, before the last barrier.
  PATHSUM_DEVICE void add(int count) { size_ += count; }
  PATHSUM_DEVICE void note_rank(double rank) { cutoff_ = max_of(rank - beam_, cutoff_); }

  /// Finds the winners.
  PATHSUM_DEVICE void merge() {
    if (2 * size_ > slots_) {
      slots_ = 1 << (32 - __clz(max_of(2 * size_, int{kThreads}) - 1));
      merged_ = 0;
      __syncthreads();  // some may still be reading the winners
      Team::for_own(0, slots_, [&](int at) { table()[at] = kEmpty; });
    }
    __syncthreads();
    Team::for_own(merged_, size_, [&](int at) { errand_.arrays.slot_of[at] = insert(at); });
    merged_ = size_;
    __syncthreads();
  }
  PATHSUM_DEVICE int winner(int at) const { return table()[errand_.arrays.slot_of[at]]; }
  PATHSUM_DEVICE int count_winners() const {
    int own = 0;
    Team::for_own(0, size_, [&](int at) { own += winner(at) == at; });
    return team_.prefix(own).total;
  }

  /// Finds the winners and the survivors.
  PATHSUM_DEVICE void judge() {
    merge();
    best_ = team_.highest_of(
        size_, [&](int at) { return winner(at) == at ? (*this)[at].rank() : -kInfinity<double>; });
    bound_ = team_.bound_on_best(size_, errand_.pruning.max_active, beam_,
                                 [&](int at) { return priority(at); });
  }
  PATHSUM_DEVICE bool survives(int at) const { return priority(at) <= bound_; }

  /// How far it falls short of its winner, or -1 if that is too far for it to be a link.
  PATHSUM_DEVICE double slack(int at) const {
    const int best = winner(at);
    if (best == at) return 0;
    const double behind = (*this)[best].score - (*this)[at].score;
    return errand_.pruning.keeps_lattice && behind <= errand_.pruning.lattice_beam ? behind : -1;
  }

  /// After `judge`. If `max_active` survive, a new offer must beat one of them.
  PATHSUM_DEVICE void raise_cutoff() {
    least_ = best_ - beam_;
    if (bound_ == kAnyPriority) return;
    least_ = -team_.highest_of(
        size_, [&](int at) { return survives(at) ? -(*this)[at].rank() : -kInfinity<double>; });
    cutoff_ = max_of(nextafter(least_, double{kInfinity<double>}), cutoff_);
  }

  /// Makes room, by dropping what can no longer matter. There must be no epsilons among them.
  PATHSUM_DEVICE void thin() {
    judge();
    raise_cutoff();
    std::int32_t* is_needed = errand_.arrays.node_of;
    Team::for_own(0, size_,
                  [&](int at) { is_needed[at] = survives(winner(at)) && slack(at) >= 0; });
    __syncthreads();
    size_ = team_.keep_if(errand_.arrays.offers, size_, nullptr,
                          [&](int at, const Offer&) { return is_needed[at] != 0; });
    slots_ = 0;
  }

 private:
  static constexpr int kEmpty = -1;

  PATHSUM_DEVICE std::int32_t* table() const {
    return slots_ <= Shared::kSlots ? shared_.table : errand_.arrays.table;
  }

  /// Gives its key's slot, which holds the best offer yet. A swap fails only if another succeeded.
  PATHSUM_DEVICE int insert(int at) const {
    const Key key = (*this)[at].move.next;
    const double score = (*this)[at].score;
    auto slot = static_cast<int>(key.hash() >> 32 & (slots_ - 1));
    for (int expected = kEmpty;;) {
      const int holder = atomicCAS(table() + slot, expected, at);
      if (holder == expected) return slot;
      const Offer& other = (*this)[holder];
      if (other.move.next != key) {
        slot = (slot + 1) & (slots_ - 1);
      } else if (score > other.score || (score == other.score && at < holder)) {
        expected = holder;
      } else {
        return slot;
      }
    }
  }

  PATHSUM_DEVICE Priority priority(int at) const {
    const double rank = (*this)[at].rank();
    return winner(at) == at && rank >= best_ - beam_ ? priority_of(best_ - rank, beam_, at)
                                                     : kOutOfRunning;
  }

  const Errand& errand_;
  Shared& shared_;
  Team& team_;

  // Every thread has the same values of these.
  int size_ = 0;
  int merged_ = 0;
  int slots_ = 0;
  double beam_ = 0;
  double cutoff_ = 0;
  double best_ = 0;
  double least_ = 0;
  Priority bound_ = 0;
};

}  // namespace pathsum::detail::decode
