// Viterbi beam search by one block, with the frame loop inside.
//
// The parts of a few runners' moves are dealt out, one to a thread, so a state with thousands of
// arcs costs no more than thousands of states. Each thread counts its offers, and a prefix sum says
// where it writes them. So their order, and with it every tie and overflow, owes nothing to timing.
#pragma once

#include "core/bisect.h"
#include "decode/cuda/frames.cuh"
#include "decode/cuda/history.cuh"

namespace pathsum::detail::decode {

struct SearchShared {
  Errand errand;
  Team team;
  Offers::Shared offers;
  /// For each of the sources in hand.
  std::int64_t first_parts[kThreads];
  std::int64_t output_offset;
  int live_count;
};

template <class Walker>
class BlockSearch {
 public:
  PATHSUM_DEVICE BlockSearch(const Wave& wave, SearchShared& shared)
      : wave_(wave),
        shared_(shared),
        errand_(shared.errand),
        team_(shared.team),
        walker_(wave.tables, wave.weights,
                errand_.hotwords.states.empty() ? nullptr : &errand_.hotwords),
        offers_(errand_, shared.offers, team_),
        history_(errand_, team_) {}

  PATHSUM_DEVICE Outcome run() {
    for (;; advance()) {
      const bool is_at_end = history_.frames() == errand_.scores.shape[0];
      const bool is_over = is_at_end || outcome_.stop != Stop::at_end;
      if (!is_over && !history_.is_full()) continue;
      prune(is_at_end && errand_.is_last);
      if (is_over) break;
      if (history_.is_half_full()) {
        outcome_.stop = Stop::for_links;
        break;
      }
    }
    history_.hand_in(wave_, shared_.output_offset, outcome_);
    return outcome_;
  }

 private:
  static constexpr bool kMayHaveEpsilons = requires(Walker w) { w.count_epsilon_parts(Key{}); };
  static constexpr int kNone = -1;

  /// Counts the moves of one part that reach the cutoff, and writes as many as it has room for.
  struct Collector {
    Runner from;
    double cutoff;
    double lm_weight;
    Offer* offers = nullptr;
    int room = 0;
    int count = 0;
    double best = -kInfinity<double>;

    PATHSUM_INLINE bool wants(float score) const {
      return from.rank() + score >= cutoff && score > kImpossible;
    }
    PATHSUM_INLINE bool could_keep(const Move& move) const {
      return from.score + move.score(lm_weight) >= cutoff;
    }
    PATHSUM_INLINE float ahead() const { return from.ahead; }
    PATHSUM_INLINE void operator()(const Move& move) {
      const Offer offer{move, from.score + move.score(lm_weight), from.node};
      if (offer.rank() < cutoff) return;
      if (count < room) offers[count] = offer;
      ++count;
      best = max_of(offer.rank(), best);
    }
  };

  /// Reads a frame, or else says in the outcome why the leg must stop before it.
  PATHSUM_DEVICE void advance() {
    const float top = read_row(errand_, history_.frames(), team_);
    frame_ = {errand_.arrays.row};
    if constexpr (Walker::kUsesLive)
      frame_.live = find_live(errand_, wave_.tables.blank, top, shared_.live_count, team_);
    const int leader = find_leader();
    for (double beam = errand_.pruning.beam;; beam = narrowed(beam)) {
      offers_.begin_frame(beam);
      // NOLINTNEXTLINE(misc-const-correctness): it changes for the walkers that have epsilons
      bool fits = expand<false>(0, history_.runner_count(), leader, top);
      if (offers_.size() == 0) pass_over_frame();
      const bool is_last_try = !errand_.can_grow && beam < kNarrowestBeam;
      if constexpr (kMayHaveEpsilons) {
        if (wave_.tables.has_epsilons() && (fits || is_last_try)) fits &= follow_epsilons();
      }
      if (!fits && errand_.can_grow) outcome_.stop = Stop::for_offers;
      if (outcome_.stop != Stop::at_end) return;
      outcome_.is_tightened |= !fits;
      if (fits || is_last_try) break;
    }
    offers_.judge();
    history_.add_frame(offers_, walker_);
  }

  /// The best runner, or one that is nearly so. It moves first, to give the rest a cutoff.
  PATHSUM_DEVICE int find_leader() const {
    const double first = history_.runner(0).rank();
    std::int64_t best = 0;
    Team::for_own(0, history_.runner_count(), [&](int at) {
      const auto lead = static_cast<float>(history_.runner(at).rank() - first);
      if (lead > 0) best = max_of(std::int64_t{bit_cast<std::int32_t>(lead)} << 32 | at, best);
    });
    return static_cast<int>(team_.highest(best) & 0xffffffff);
  }

  /// A runner or, for epsilons, an offer.
  template <bool IsEpsilon>
  PATHSUM_DEVICE Runner source_at(int at) const {
    if constexpr (!IsEpsilon) return history_.runner(at);
    return {offers_[at].move.next, offers_[at].score, offers_[at].move.ahead, at};
  }

  template <bool IsEpsilon>
  PATHSUM_DEVICE std::int64_t count_parts(int at, float top) const {
    const Runner from = source_at<IsEpsilon>(at);
    if constexpr (IsEpsilon) {
      const bool is_open = offers_.winner(at) == at && from.rank() >= offers_.least_surviving();
      return is_open && walker_.may_have_epsilons(from.key) ? walker_.count_epsilon_parts(from.key)
                                                            : 0;
    } else {
      if (from.rank() + top < offers_.cutoff()) return 0;
      const std::size_t wanted = count_leading(frame_.live.size(), [&](std::size_t label) {
        return from.rank() + frame_.live[label].score >= offers_.cutoff();
      });
      return walker_.count_parts(from.key, {frame_.scores, frame_.live.first(wanted)});
    }
  }

  /// Makes the offers of the sources from `begin` to `end`. False if they overflow.
  template <bool IsEpsilon>
  PATHSUM_DEVICE bool expand(int begin, int end, int leader, float top) {
    for (int first = leader == kNone ? begin : begin - kThreads; first < end; first += kThreads) {
      const bool is_leaders_turn = first < begin;
      const int base = is_leaders_turn ? leader : first;
      const int own = base + gpu::thread_index();
      const bool is_in_turn = own < end && (own == leader) == is_leaders_turn;
      const auto [before, parts] = team_.prefix(is_in_turn ? count_parts<IsEpsilon>(own, top) : 0);
      shared_.first_parts[gpu::thread_index()] = before;
      __syncthreads();
      bool is_thinned = false;
      for (std::int64_t done = 0; done < parts;) {
        const int taken = offer_parts<IsEpsilon>(base, done + gpu::thread_index(), parts);
        done += taken;
        if (taken == kThreads) {
          is_thinned = false;
          continue;
        }
        if (IsEpsilon || (taken == 0 && is_thinned)) {
          offers_.add(offers_.room());  // the part that did not fit has filled it
          return false;
        }
        offers_.thin();
        is_thinned = true;
        if (offers_.size() > 3 * offers_.room()) return false;
      }
    }
    return true;
  }

  /// Each thread takes one part, if it is below `parts`. Gives how many threads' offers fitted.
  template <bool IsEpsilon>
  PATHSUM_DEVICE int offer_parts(int base, std::int64_t part, std::int64_t parts) {
    const bool has_part = part < parts;
    const int owner = row_holding(shared_.first_parts, kThreads, has_part ? part : 0);
    part -= shared_.first_parts[owner];
    Collector collector{source_at<IsEpsilon>(base + owner), offers_.cutoff(),
                        wave_.weights.lm_weight};
    gpu::Prefix<std::int64_t> place{};
    // The second walk finds its tables in the cache. A loop keeps the walker's code to one copy.
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int walk = 0; walk < 2; ++walk) {
      if (walk == 0 ? has_part : collector.count > 0) {
        collector.count = 0;
        if constexpr (IsEpsilon) {
          walker_.follow_epsilon_part(collector.from.key, part, collector);
        } else {
          walker_.emit_part(collector.from.key, frame_, part, collector);
        }
      }
      if (walk == 1) break;
      place = team_.prefix(std::int64_t{collector.count});
      const auto skipped = static_cast<int>(min_of<std::int64_t>(place.before, offers_.room()));
      collector.offers = &offers_[0] + offers_.size() + skipped;
      collector.room = offers_.room() - skipped;
    }
    const bool fits = place.before + collector.count <= offers_.room();
    const double best = team_.highest(fits ? collector.best : -kInfinity<double>);
    // A state that improves must get as far with its epsilons as it did before.
    if (!IsEpsilon) offers_.note_rank(best);
    if (place.total <= offers_.room()) {
      offers_.add(static_cast<int>(place.total));
      return kThreads;
    }
    offers_.add(team_.prefix(fits ? collector.count : 0).total);
    return team_.prefix(fits ? 1 : 0).total;
  }

  /// No path can read the frame. The hypothesis will say that it is not complete.
  PATHSUM_DEVICE void pass_over_frame() {
    outcome_.has_passed_over = true;
    Team::for_own(0, history_.runner_count(), [&](int at) {
      const Runner& from = history_.runner(at);
      offers_[at] = {passing_move(from.key, wave_.tables.blank, from.ahead), from.score, from.node};
    });
    __syncthreads();
    offers_.add(history_.runner_count());
  }

  /// In rounds, each of which follows the last one's winners. False if they overflow.
  PATHSUM_DEVICE bool follow_epsilons() {
    if (offers_.size() > offers_.room()) offers_.thin();
    offers_.judge();
    offers_.raise_cutoff();
    constexpr int kRoundsBetweenChecks = 16;
    for (int first = 0, round = 1;; ++round) {
      const int end = offers_.size();
      if (!expand<true>(first, end, kNone, 0)) return false;
      if (offers_.size() == end) return true;
      first = end;
      offers_.merge();
      if (round % kRoundsBetweenChecks == 0 && round > offers_.count_winners()) {
        outcome_.stop = Stop::at_positive_cycle;
        return true;
      }
    }
  }

  /// At the utterance's end, only what leads to a good ending is kept.
  PATHSUM_DEVICE void prune(bool is_final) {
    double* endings = errand_.arrays.endings;
    const int runners = history_.runner_count();
    double best = 0;
    if (is_final) {
      best = team_.highest_of(runners, [&](int at) { return endings[at] = best_ending(at); });
      if (best == -kInfinity<double>) {
        best = team_.highest_of(runners,
                                [&](int at) { return endings[at] = history_.runner(at).rank(); });
      }
    }
    history_.prune(wave_.tables.has_epsilons(), [&](int at) -> Cost {
      if (!is_final) return 0;
      if (endings[at] == -kInfinity<double>) return kUnreachable;
      return cost_of(as_slack(best - endings[at]));
    });
  }

  PATHSUM_DEVICE double best_ending(int at) const {
    const Runner from = history_.runner(at);
    double best = -kInfinity<double>;
    auto visit = [&](const Move& move) {
      best = max_of(from.score + move.score(wave_.weights.lm_weight), best);
    };
    walker_.finish(from.key, visit);
    return best;
  }

  const Wave& wave_;
  SearchShared& shared_;
  const Errand& errand_;
  Team& team_;
  Walker walker_;
  Offers offers_;
  History history_;
  Frame frame_;
  Outcome outcome_{};
};

}  // namespace pathsum::detail::decode
