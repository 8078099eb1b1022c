// Viterbi beam search, a frame at a time, over any walker.
//
// Each path that is still in the running is a token. A frame's moves are merged by key in a hash
// table that is never cleared, only stamped. The best tokens move first, and the cutoff rises as
// soon as `max_active` better candidates are known. What is done at a frame depends only on the
// frames so far and the memory limit, so a stream gives what a whole utterance does.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "decode/frame_rules.h"
#include "decode/rank_histogram.h"
#include "decode/search.h"

namespace pathsum::detail::decode {

template <class Walker>
class BeamSearch final : public Search {
 public:
  BeamSearch(const Walker& walker, const Setup& setup, bool keeps_lattice, const Task& task)
      : Search(setup, walker.is_greedy(), keeps_lattice, task),
        walker_(walker),
        most_candidates_(std::clamp<std::int64_t>(share_ / kBytesACandidate, 1, kMostCandidates)),
        candidates_(task.budget(), kWhat),
        slots_(task.budget(), kWhat, kLeastSlots, {}),
        live_(task.budget(), kWhat),
        ranks_(task.budget(), kWhat),
        queue_(task.budget(), kWhat),
        arrivals_(task.budget(), kWhat) {
    begin_frame(beam_);
    *slot_for(walker.start()) = {stamp_, 0};
    candidates_.push_back({.key = walker.start()});
    follow_epsilons(task);
    end_frame(task);
  }

  void advance(std::span<const float> scores, float top, const Task& task) override {
    task.advance(std::ssize(scores));
    const Frame frame{scores.data(),
                      Walker::kUsesLive ? find_live(scores, top) : std::span<const LiveLabel>()};
    if (Walker::kUsesLive && frame.live.empty() && skip_blank(scores[blank_])) return;
    for (double beam = beam_;; beam = narrowed(beam)) {
      begin_frame(beam);
      is_crowded_ = active_.size() >= kFewestToCount && 4 * active_.size() >= max_active_;
      if (is_crowded_) histogram_.reset(active_[0].rank() + top, beam, max_active_);
      emit(frame, top, task);
      if (candidates_.empty()) pass_over_frame(task);
      ++frames_;
      follow_epsilons(task);
      is_tightened_ |= has_overflowed_;
      if (!has_overflowed_ || beam < kNarrowestBeam) break;
      --frames_;
    }
    end_frame(task);
  }

  Path best_path() const override {
    const Token* best = nullptr;
    Move last;
    Totals totals;
    for_each_finish([&](const Token& token, const Move& move) {
      const Totals finished = token.totals.after(move, lm_weight_);
      if (best != nullptr && finished.score <= totals.score) return;
      best = &token;
      last = move;
      totals = finished;
    });
    if (best == nullptr) return partial_path();
    Path path = path_of(*best, totals, !has_passed_over_);
    path.add(frames_, kFinal, 0, last.word);
    return path;
  }

  LatticeGraph finish_lattice(const Task& task) override {
    const Path best = best_path();
    LatticeBuilder& lattice = lattice_.value();
    const auto last = static_cast<std::int32_t>(lattice.nodes.size());
    lattice.nodes.push_back({frames_, blank_});
    const std::int64_t links_before = lattice.links.size();
    for_each_finish([&](const Token& token, const Move& move) {
      const double slack = best.totals.score - token.totals.after(move, lm_weight_).score;
      lattice.links.push_back({move, token.node, last, as_slack(slack)});
    });
    if (lattice.links.size() == links_before) {
      for (const Token& token : active_) {
        lattice.links.push_back(
            {{kFinal}, token.node, last, as_slack(active_[0].rank() - token.rank())});
      }
    }
    candidates_ = {};
    slots_ = {};
    arrivals_ = {};
    LatticeGraph graph = std::move(lattice).finish(task);
    graph.is_complete = best.is_complete;
    graph.is_tightened = is_tightened();
    return graph;
  }

 private:
  static constexpr std::int64_t kLeastSlots = 64;
  static constexpr std::int64_t kFewestToCount = 8;
  /// With its slots, its copy if it survives, its steps and room to grow.
  static constexpr std::int64_t kBytesACandidate = 400;
  /// A frame may keep this many links for each candidate that it may keep.
  static constexpr std::int64_t kLinksACandidate = 4;

  struct Slot {
    std::uint32_t stamp = 0;
    std::int32_t candidate = 0;
  };

  /// A link into this frame, whose slack is not yet known.
  struct Arrival {
    Link link;
    double score;
  };

  /// Takes the moves of one token.
  template <bool IsEpsilon>
  struct Offers {
    BeamSearch& search;
    const Token& from;
    double rank = from.rank();

    PATHSUM_INLINE bool wants(float score) const {
      return rank + score >= search.cutoff_ && score > kImpossible;
    }
    PATHSUM_INLINE bool could_keep(const Move& move) const {
      return from.totals.score + move.score(search.lm_weight_) >= search.cutoff_;
    }
    PATHSUM_INLINE float ahead() const { return from.ahead; }
    PATHSUM_INLINE void operator()(const Move& move) const {
      search.template offer<IsEpsilon>(from, move);
    }
  };

  std::span<const LiveLabel> find_live(std::span<const float> scores, float top) {
    const float least = least_live_score(top, beam_);
    live_.resize_uninitialised(std::ssize(scores));
    LiveLabel* live = live_.data();
    std::int64_t count = 0;
    for (Label label = 0; label < std::ssize(scores); ++label) {
      if (scores[label] >= least && label != blank_) live[count++] = {scores[label], label};
    }
    const auto in_order = [](const LiveLabel& a, const LiveLabel& b) { return is_better(a, b); };
    const std::int64_t most = most_live_labels(static_cast<std::int32_t>(max_active_));
    if (count > most) std::nth_element(live, live + most, live + count, in_order);
    count = std::min(count, most);
    if (count > 1) std::sort(live, live + count, in_order);
    return {live, live + count};
  }

  /// Most frames of a trained model can only be blank, and after one such nothing merges.
  bool skip_blank(float score) {
    if (lattice_ || !are_all_in_blank_ || score == kImpossible) return false;
    for (Token& token : active_)
      token.totals = token.totals.after({blank_, kNoEvent, score}, lm_weight_);
    ++frames_;
    return true;
  }

  void begin_frame(double beam) {
    if (++stamp_ == 0) {
      std::ranges::fill(slots_, Slot{});
      stamp_ = 1;
    }
    candidates_.clear();
    arrivals_.clear();
    frame_beam_ = beam;
    cutoff_ = -kInfinity<double>;
    has_overflowed_ = false;
  }

  void emit(Frame frame, float top, const Task& task) {
    // With thousands of classes that are all alike, only the best pairs of a token and a label are
    // tried: the one that is i-th and j-th has i * j pairs at least as good.
    const std::span<const LiveLabel> live = frame.live;
    const bool is_rationed = active_.size() * std::ssize(live) > 64 * max_active_;
    if (is_rationed) sort_active();
    for (std::int64_t at = 0; at < active_.size(); ++at) {
      if (is_rationed)
        frame.live = live.first(std::min(std::ssize(live), 8 * max_active_ / (at + 1)));
      if (active_[at].rank() + top < cutoff_) continue;
      if (at + 8 < active_.size()) {
        walker_.prefetch(active_[at + 8].key, active_[at + 4].key);
        // Most tokens can stay where they are.
        prefetch(&slots_[active_[at + 4].key.hash() >> 32 & (slots_.size() - 1)]);
      }
      Offers<false> offers{*this, active_[at]};
      walker_.emit(active_[at].key, frame, offers);
      task.advance(40 + 4 * std::ssize(frame.live));
    }
  }

  /// No path can read the frame. The hypothesis will say that it is not complete.
  void pass_over_frame(const Task& task) {
    if constexpr (requires { Walker::kDeadEnd; }) task.fail(Walker::kDeadEnd);
    has_passed_over_ = true;
    for (const Token& token : active_)
      offer<false>(token, passing_move(token.key, blank_, token.ahead));
  }

  PATHSUM_INLINE Slot* slot_for(const Key& key) {
    const std::uint64_t mask = slots_.size() - 1;
    for (std::uint64_t at = key.hash() >> 32;; ++at) {
      Slot* slot = slots_.data() + (at & mask);
      if (slot->stamp != stamp_ || candidates_[slot->candidate].key == key) return slot;
    }
  }

  void grow_slots() {
    const std::int64_t size = 2 * slots_.size();
    slots_.clear();
    slots_.reserve(size);
    slots_.resize(size);
    for (std::int32_t at = 0; at < candidates_.size(); ++at)
      *slot_for(candidates_[at].key) = {stamp_, at};
  }

  template <bool IsEpsilon>
  PATHSUM_INLINE void offer(const Token& from, const Move& move) {
    const double score = from.totals.score + move.score(lm_weight_);
    const double rank = score + move.ahead;
    if (rank < cutoff_) return;
    Slot* slot = slot_for(move.next);
    const bool is_new = slot->stamp != stamp_;
    if (is_new) {
      if (candidates_.size() >= most_candidates_) [[unlikely]] {
        has_overflowed_ = true;
        return;
      }
      *slot = {stamp_, static_cast<std::int32_t>(candidates_.size())};
      candidates_.resize_uninitialised(candidates_.size() + 1);
    }
    const std::int32_t index = slot->candidate;
    Token& token = candidates_[index];
    if (is_new || score > token.totals.score) {
      token = {move.next,
               {score, from.totals.acoustic + move.acoustic, from.totals.lm + move.lm},
               move.ahead,
               from.trace,
               move.label,
               move.acoustic,
               move.word,
               IsEpsilon ? from.node + 1 : 0,
               IsEpsilon && walker_.may_have_epsilons(move.next)};
      if (token.has_epsilons) queue_.push_back(index);
      cutoff_ = max_of(rank - frame_beam_, cutoff_);
      if (is_new && is_crowded_) cutoff_ = max_of(histogram_.add(rank), cutoff_);
    }
    if (!IsEpsilon && lattice_) arrive({{move, from.node, index, 0}, score});
    if (is_new && 2 * candidates_.size() > slots_.size()) grow_slots();
  }

  PATHSUM_INLINE void arrive(const Arrival& arrival) {
    const double slack = candidates_[arrival.link.destination].totals.score - arrival.score;
    if (slack > lattice_->beam()) return;
    const bool is_full = arrivals_.size() >= kLinksACandidate * most_candidates_;
    has_overflowed_ |= is_full;
    // Every node needs the best way into it.
    if (!is_full || slack <= 0) arrivals_.push_back(arrival);
  }

  PATHSUM_INLINE void record(Token& token) {
    token.trace =
        traceback_.extend(token.trace, frames_ - 1, token.label == blank_ ? kEpsilon : token.label,
                          token.acoustic, token.word);
    token.label = kEpsilon;
    token.word = kNoEvent;
  }

  void follow_epsilons(const Task& task) {
    queue_.clear();
    for (std::int32_t at = 0; at < candidates_.size(); ++at) {
      Token& token = candidates_[at];
      token.has_epsilons = token.rank() >= cutoff_ && walker_.may_have_epsilons(token.key);
      if (token.has_epsilons) queue_.push_back(at);
    }
    // NOLINTNEXTLINE(modernize-loop-convert): the queue grows
    for (std::int64_t at = 0; at < queue_.size(); ++at) {
      if (candidates_[queue_[at]].rank() < cutoff_) continue;
      record(candidates_[queue_[at]]);
      const Token from = candidates_[queue_[at]];
      if (from.node > candidates_.size()) fail_for_positive_cycle(task);
      Offers<true> offers{*this, from};
      walker_.follow_epsilons(from.key, offers);
      task.advance(50);
    }
  }

  /// The lowest rank that survives, and how many that have just that rank do.
  std::pair<double, std::int64_t> threshold() {
    if (candidates_.size() <= max_active_) return {cutoff_, max_active_};
    ranks_.clear();
    for (const Token& token : candidates_) {
      if (token.rank() >= cutoff_) ranks_.push_back(token.rank());
    }
    if (ranks_.size() <= max_active_) return {cutoff_, max_active_};
    double* last = ranks_.begin() + max_active_ - 1;
    std::nth_element(ranks_.begin(), last, ranks_.end(), std::greater());
    return {*last, std::count(ranks_.begin(), last + 1, *last)};
  }

  void end_frame(const Task& task) {
    auto [least, ties] = threshold();
    const auto first_node = static_cast<std::int32_t>(lattice_ ? lattice_->nodes.size() : 0);
    if (lattice_) add_to_lattice(least, first_node);
    queue_.clear();
    for (std::int32_t at = 0; at < candidates_.size(); ++at) {
      const double rank = candidates_[at].rank();
      if (rank > least || (rank == least && ties-- > 0)) queue_.push_back(at);
    }
    activate(first_node);
    tidy(task);
  }

  /// Makes the candidates in the queue the active tokens: in a crowd, roughly in order.
  void activate(std::int32_t first_node) {
    active_.resize_uninitialised(queue_.size());
    are_all_in_blank_ = true;
    Token* best = nullptr;
    const auto place = [&](std::int32_t candidate, std::int32_t at) __attribute__((always_inline)) {
      Token& token = active_[at] = candidates_[candidate];
      record(token);
      token.node = first_node + candidate;
      are_all_in_blank_ &= token.key.last == blank_;
      if (best == nullptr || token.rank() > best->rank()) best = &token;
    };
    if (is_crowded_ && queue_.size() > RankHistogram::kBins / 4) {
      const auto bin_of = [&](std::int32_t at) {
        return histogram_.bin_of(candidates_[at].rank());
      };
      std::array<std::int32_t, RankHistogram::kBins + 1> starts{};
      for (const std::int32_t candidate : queue_) ++starts[bin_of(candidate) + 1];
      std::partial_sum(starts.begin(), starts.end(), starts.begin());
      for (const std::int32_t candidate : queue_) place(candidate, starts[bin_of(candidate)]++);
    } else {
      for (std::int32_t at = 0; at < queue_.size(); ++at) place(queue_[at], at);
    }
    if (best != nullptr) std::swap(active_[0], *best);
  }

  void add_to_lattice(double least, std::int32_t first_node) {
    LatticeBuilder& lattice = *lattice_;
    for (const Token& token : candidates_)
      lattice.nodes.push_back({frames_, walker_.last_label(token.key)});
    const auto add = [&](Link link, double score) {
      const Token& to = candidates_[link.destination];
      const double slack = to.totals.score - score;
      if (slack > lattice.beam() || (to.rank() < least && !to.has_epsilons)) return;
      link.destination += first_node;
      link.slack = as_slack(slack);
      lattice.links.push_back(link);
    };
    for (const Arrival& arrival : arrivals_) add(arrival.link, arrival.score);
    // Only now, since a token follows its epsilons again each time that it improves.
    for (std::int32_t at = 0; at < candidates_.size(); ++at) {
      const Token& from = candidates_[at];
      if (!from.has_epsilons) continue;
      auto visit = [&](const Move& move) {
        const Slot* slot = slot_for(move.next);
        if (slot->stamp != stamp_) return;
        add({move, first_node + at, slot->candidate, 0},
            from.totals.score + move.score(lm_weight_));
      };
      walker_.follow_epsilons(from.key, visit);
    }
  }

  template <class Action>
  void for_each_finish(Action action) const {
    for (const Token& token : active_) {
      auto visit = [&](const Move& move) { action(token, move); };
      walker_.finish(token.key, visit);
    }
  }

  Walker walker_;
  std::int64_t most_candidates_;

  // These are for the frame in hand.
  Buffer<Token> candidates_;
  Buffer<Slot> slots_;
  std::uint32_t stamp_ = 0;
  double frame_beam_ = 0;
  bool is_crowded_ = false;
  RankHistogram histogram_;
  double cutoff_ = 0;
  bool has_overflowed_ = false;
  Buffer<LiveLabel> live_;
  Buffer<double> ranks_;
  Buffer<std::int32_t> queue_;
  Buffer<Arrival> arrivals_;
};

}  // namespace pathsum::detail::decode
