// One utterance's search, whatever it walks: the paths in the running, and how they got there.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "decode/lattice_builder.h"
#include "decode/leg.h"
#include "decode/traceback.h"

namespace pathsum::detail::decode {

class Search {
 public:
  static constexpr std::int32_t kMostFrames = std::numeric_limits<std::int32_t>::max() - 1;

  virtual ~Search() = default;

  /// One score for each class, none NaN or +inf, of which `top` is the highest.
  virtual void advance(std::span<const float> scores, float top, const Task& task) = 0;
  /// The best that can end here, or else the partial one.
  virtual Path best_path() const = 0;
  /// Only if it keeps a lattice. It ends the search.
  virtual LatticeGraph finish_lattice(const Task& task) = 0;

  std::int32_t frames() const { return frames_; }
  bool is_tightened() const { return is_tightened_ || (lattice_ && lattice_->is_tightened()); }
  /// The best so far, wherever it has got to.
  Path partial_path() const { return path_of(active_[0], active_[0].totals, false); }

  // These let a GPU run a leg. Nothing may change the search between `list_runners` and `absorb`.
  Pruning pruning() const;
  std::int64_t runner_count() const { return active_.size(); }
  void keep_best(std::int64_t count);
  /// In the order in which the last leg left them, so that a break between legs changes nothing.
  void list_runners(std::span<Runner> runners) const;
  void absorb(const Leg& leg, const Task& task);

  [[noreturn]] static void fail_for_positive_cycle(const Task& task);

 protected:
  static constexpr const char* kWhat = "the search";
  static constexpr std::int64_t kMostCandidates = 1 << 26;

  struct Token {
    Key key;
    Totals totals = {};
    float ahead = 0;
    /// Its path, but for the step below, which is recorded only if the token is of any use.
    std::int32_t trace = Traceback::kSettled;
    Label label = kEpsilon;
    float acoustic = 0;
    Word word = kNoEvent;
    /// Its node in the lattice, once it is active. Before that, the epsilons that it ends with.
    std::int32_t node = 0;
    bool has_epsilons = false;

    double rank() const { return totals.score + ahead; }
  };

  Search(const Setup& setup, bool is_greedy, bool keeps_lattice, const Task& task);

  void sort_active();
  /// Drops what no active token needs any more, if that is due.
  void tidy(const Task& task) {
    if (traceback_.is_due()) collect_paths();
    if (lattice_ && lattice_->is_due()) prune_lattice(task);
  }
  Path path_of(const Token& token, const Totals& totals, bool is_complete) const;

  Label blank_;
  double lm_weight_;
  double beam_;
  std::int64_t max_active_;
  /// Of the memory limit: for the tokens, for their paths, and for the lattice.
  std::int64_t share_;

  std::int32_t frames_ = 0;
  Buffer<Token> active_;  ///< the best first
  bool are_all_in_blank_ = true;
  bool is_tightened_ = false;
  bool has_passed_over_ = false;

  Traceback traceback_;
  std::optional<LatticeBuilder> lattice_;

 private:
  void collect_paths();
  void prune_lattice(const Task& task);
  Buffer<Token> trace(const Leg& leg, const Task& task);
};

/// The setup, any hotwords and the task's budget must outlive it. It stays inside the memory limit
/// by narrowing its beams.
std::unique_ptr<Search> make_search(const Setup& setup, const HotwordAutomaton* hotwords,
                                    bool keeps_lattice, const Task& task);

/// The plain version, for checking the other: it keeps every word sequence apart, and is slow.
std::vector<Hypothesis> reference_hypotheses(const Setup& setup, const HotwordAutomaton* hotwords,
                                             std::span<const float> scores, std::int64_t classes,
                                             std::int64_t n, const Task& task);

}  // namespace pathsum::detail::decode
