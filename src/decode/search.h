// One utterance's search, whatever it walks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "decode/lattice.h"

namespace pathsum::detail::decode {

class Search {
 public:
  virtual ~Search() = default;

  /// One score for each class, none NaN or +inf, of which `top` is the highest.
  virtual void advance(std::span<const float> scores, float top, const Task& task) = 0;

  virtual std::int32_t frames() const = 0;
  virtual bool is_tightened() const = 0;
  /// The best so far, wherever it has got to.
  virtual Path partial_path() const = 0;
  /// The best that can end here, or else the partial one.
  virtual Path best_path() const = 0;
  /// Only if it keeps a lattice. It ends the search.
  virtual LatticeGraph finish_lattice(const Task& task) = 0;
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
