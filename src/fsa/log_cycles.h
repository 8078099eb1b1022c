// Sums over the paths inside one cyclic component: the least solution of x = b + A x, where A and
// b hold probabilities, as wide numbers so that no score is out of range.
//
// Elimination is exact. Each round substitutes a set of unconnected states into the others' rows,
// and a row's own loop of probability p divides it by 1 - p, or shows that the sum diverges. That
// finishes small components in O(states^3), and rings, chains and trees in linear time.
//
// What would fill in is iterated instead. With T a Gauss-Seidel sweep, x is a sum of terms d, T d,
// T^2 d... If low d <= T d <= high d at every state, all the terms from d on add up to between
// d / (1 - low) and d / (1 - high), and low >= 1 proves divergence. So the error is bounded, not
// guessed, and the number of sweeps depends on how fast paths mix, not on how long they are. Where
// they mix slowly, the series, GMRES and elimination take turns, with growing allowances.
#pragma once

#include <cstdint>
#include <span>

#include "core/task.h"
#include "core/wide.h"
#include "fsa/links.h"

namespace pathsum::detail {

class LogCycles {
 public:
  explicit LogCycles(const Task& task);

  /// A state's links are those that it takes scores along. `scores` holds what enters each state
  /// from outside, and is given the sums. Returns a state whose cycles add up to a probability of
  /// 1 or more, to within rounding, or else kNoState.
  State solve(Links& links, std::span<double> scores);

 private:
  using Number = Wide<double>;

  /// Not a `Number`, whose alignment would make it a third larger.
  struct Term {
    double mantissa;
    double exponent;
    State state;

    Number factor() const { return {mantissa, exponent}; }
  };
  struct Rows {
    Buffer<State> states;
    Buffer<std::int64_t> offsets;
    Buffer<Term> terms;

    explicit Rows(Budget& budget);
    std::int64_t size() const { return states.size(); }
    std::span<const Term> operator[](std::int64_t row) const {
      return {terms.data() + offsets[row], terms.data() + offsets[row + 1]};
    }
    void end_row(State state);
    void clear();
  };
  struct Mark {
    State eliminated_row = kNoState;
    State slot = kNoState;  ///< of its term in the row being made
    State uses = 0;
    bool must_stay = false;
  };

  static Number product(std::span<const Term> row, const Buffer<Number>& values);

  void run(const Links& links, std::span<const double> entering, double shift);
  /// Makes the next row of `live_` from the terms that `for_terms(add)` gives.
  template <class ForTerms>
  void make_row(State state, ForTerms for_terms);
  /// Moves to `eliminated_` the rows that are free to go or, if `is_forced`, the cheapest.
  void choose_rows(bool is_forced);
  /// One round. Returns whether it removed enough rows for another to be worth while.
  bool eliminate(bool is_forced);
  /// Copies the live rows to `other_`, in this order, with their terms naming rows and not states.
  void line_up(std::span<const State> order);
  /// On the rows that are lined up. Returns whether it reached an answer.
  bool iterate(std::int64_t most_sweeps);
  /// The same, from positive estimates for those rows.
  bool extrapolate(const Buffer<Number>& estimates, std::int64_t most_sweeps);
  /// Notes a probability of going round once more.
  void note_return(State state, double probability);
  bool is_open() const { return live_.size() > 0 && divergent_ == kNoState; }

  const Task& task_;
  Rows live_;
  Rows other_;  ///< the last round's, or those lined up
  Rows eliminated_;
  Buffer<Number> values_;  ///< b, and in the end x
  Buffer<Mark> marks_;
  std::int64_t work_ = 0;
  double likeliest_return_ = 0;
  State divergent_ = kNoState;
};

}  // namespace pathsum::detail
