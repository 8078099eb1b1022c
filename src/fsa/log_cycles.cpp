#include "fsa/log_cycles.h"

#include <algorithm>
#include <limits>

#include "fsa/gmres.h"
#include "fsa/semiring.h"

namespace pathsum::detail {
namespace {

using Number = Wide<double>;

/// What the arithmetic itself cannot tell apart.
constexpr double kNoise = 1e-13;
/// The relative error at which iteration stops.
constexpr double kTolerance = 1e-11;
constexpr std::int64_t kMostStatesNeverIterated = 64;
constexpr std::int64_t kFirstSweeps = 256;

Number inverse(const Number& value) {
  return normalised(Number{1 / value.mantissa, -value.exponent});
}

Number probability_of(double score) {
  const auto [whole, fraction] = split_power<double>(-std::abs(score));
  const Number at_most_one = wide_power(whole, fraction);
  return score > 0 ? inverse(at_most_one) : at_most_one;
}

Number times(const Number& value, double factor) {
  return normalised(Number{value.mantissa * factor, value.exponent});
}

/// As a plain number. It is infinite where it would be huge, and 0 if `a` is.
double quotient(const Number& a, const Number& b) {
  if (a.exponent - b.exponent > 100) return kInfinity<double>;
  return relative_to(a, b.exponent) / b.mantissa;
}

bool is_zero(const Number& value) { return value.exponent == kNoPath; }

}  // namespace

LogCycles::Rows::Rows(Budget& budget)
    : states(budget, kCycleSums), offsets(budget, kCycleSums), terms(budget, kCycleSums) {}

void LogCycles::Rows::end_row(State state) {
  states.push_back(state);
  offsets.push_back(terms.size());
}

void LogCycles::Rows::clear() {
  states.clear();
  terms.clear();
  offsets.resize(1, 0);
}

LogCycles::LogCycles(const Task& task)
    : task_(task),
      live_(task.budget()),
      other_(task.budget()),
      eliminated_(task.budget()),
      values_(task.budget(), kCycleSums),
      marks_(task.budget(), kCycleSums) {}

State LogCycles::solve(Links& links, std::span<double> scores) {
  const double shift = std::ranges::max(scores);
  run(links, scores, shift);
  if (divergent_ != kNoState) return divergent_;
  Buffer<Number> sums = std::move(values_);
  if (likeliest_return_ > 1 - kMostDoubt) {
    // Two loops of ln(1/2) add up to a little less than 1 once they are rounded.
    for (Link& link : links.all) link.score += links.doubt(link.score) + 10 * kNoise;
    values_ = task_.buffer<Number>(kCycleSums);
    run(links, scores, shift);
  }
  for (State state = 0; state < links.size(); ++state) scores[state] = shift + log_of(sums[state]);
  values_ = std::move(sums);
  return divergent_;
}

LogCycles::Number LogCycles::product(std::span<const Term> row, const Buffer<Number>& values) {
  Number sum = Number::zero();
  for (const Term& term : row) sum = sum + term.factor() * values[term.state];
  return normalised(sum);
}

void LogCycles::note_return(State state, double probability) {
  likeliest_return_ = std::max(likeliest_return_, probability);
  if (probability > 1 - kNoise && divergent_ == kNoState) divergent_ = state;
}

template <class ForTerms>
void LogCycles::make_row(State state, ForTerms for_terms) {
  Buffer<Term>& terms = live_.terms;
  const std::int64_t first = terms.size();
  Number loop = Number::zero();
  std::int64_t work = 1;
  for_terms([&](State other, const Number& factor) {
    ++work;
    State& slot = marks_[other].slot;
    if (other == state) {
      loop = loop + factor;
    } else if (slot == kNoState) {
      slot = static_cast<State>(terms.size() - first);
      terms.push_back({factor.mantissa, factor.exponent, other});
    } else {
      const Number sum = terms[first + slot].factor() + factor;
      terms[first + slot] = {sum.mantissa, sum.exponent, other};
    }
  });
  const double probability = quotient(loop, Number::one());
  note_return(state, probability);
  const double visits = divergent_ == kNoState ? 1 / (1 - probability) : 1;
  values_[state] = times(values_[state], visits);
  for (Term& term : std::span(terms.begin() + first, terms.end())) {
    const Number factor = times(term.factor(), visits);
    term = {factor.mantissa, factor.exponent, term.state};
    marks_[term.state].slot = kNoState;
    ++marks_[term.state].uses;
  }
  live_.end_row(state);
  work_ += work;
  task_.advance(10 * work);
}

void LogCycles::run(const Links& links, std::span<const double> entering, double shift) {
  likeliest_return_ = 0;
  divergent_ = kNoState;
  live_.clear();
  live_.terms.reserve(links.all.size());
  eliminated_.clear();
  values_.clear();
  marks_.clear();
  marks_.resize(links.size());
  for (State state = 0; state < links.size(); ++state) {
    values_.push_back(probability_of(entering[state] - shift));
    make_row(state, [&](auto add) {
      for (const Link& link : links.of(state)) add(link.other, probability_of(link.score));
    });
  }
  while (is_open() && eliminate(false)) {
  }
  // Elimination may fill in this far; a dense core of a thousand states fits.
  const std::int64_t most_terms = 2 * live_.terms.size() + (1 << 20);
  for (std::int64_t sweeps = kFirstSweeps; is_open(); sweeps *= 4) {
    if (live_.size() > kMostStatesNeverIterated) {
      line_up(links.flow_order);
      if (iterate(sweeps)) break;
    }
    const std::int64_t most_work = work_ + sweeps * live_.terms.size();
    while (is_open() && work_ <= most_work && live_.terms.size() <= most_terms) eliminate(true);
  }
  for (std::int64_t row = eliminated_.size() - 1; row >= 0; --row) {
    Number& value = values_[eliminated_.states[row]];
    value = normalised(value + product(eliminated_[row], values_));
  }
}

void LogCycles::choose_rows(bool is_forced) {
  const auto added_terms = [&](std::int64_t row) {
    const std::int64_t uses = marks_[live_.states[row]].uses;
    const std::int64_t terms = std::ssize(live_[row]);
    return uses * terms - uses - terms;
  };
  std::int64_t most_added = 0;
  if (is_forced) {
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (std::int64_t row = 0; row < live_.size(); ++row) least = std::min(least, added_terms(row));
    most_added = std::max<std::int64_t>(0, least + least / 2);
  }
  const auto is_eliminated = [&](const Term& term) {
    return marks_[term.state].eliminated_row != kNoState;
  };
  for (std::int64_t row = 0; row < live_.size(); ++row) {
    Mark& mark = marks_[live_.states[row]];
    if (mark.must_stay || added_terms(row) > most_added) continue;
    if (std::ranges::any_of(live_[row], is_eliminated)) continue;
    for (const Term& term : live_[row]) marks_[term.state].must_stay = true;
    mark.eliminated_row = static_cast<State>(eliminated_.size());
    eliminated_.terms.append(live_[row]);
    eliminated_.end_row(live_.states[row]);
  }
}

bool LogCycles::eliminate(bool is_forced) {
  const std::int64_t eliminated_before = eliminated_.size();
  choose_rows(is_forced);
  const std::int64_t chosen = eliminated_.size() - eliminated_before;
  if (chosen == 0) return false;
  std::swap(live_, other_);
  live_.clear();
  for (const State state : other_.states) {
    marks_[state] = {.eliminated_row = marks_[state].eliminated_row};
  }
  for (std::int64_t row = 0; row < other_.size(); ++row) {
    const State state = other_.states[row];
    if (marks_[state].eliminated_row != kNoState) continue;
    make_row(state, [&](auto add) {
      for (const Term& term : other_[row]) {
        const State substitute = marks_[term.state].eliminated_row;
        if (substitute == kNoState) {
          add(term.state, term.factor());
          continue;
        }
        values_[state] = values_[state] + term.factor() * values_[term.state];
        for (const Term& next : eliminated_[substitute]) {
          add(next.state, term.factor() * next.factor());
        }
      }
    });
  }
  return 16 * chosen >= other_.size();
}

void LogCycles::line_up(std::span<const State> order) {
  auto rows = task_.buffer<State>(kCycleSums, std::ssize(order), kNoState);
  for (State row = 0; row < live_.size(); ++row) rows[live_.states[row]] = row;
  other_.clear();
  for (const State state : order) {
    if (rows[state] == kNoState) continue;
    other_.terms.append(live_[std::exchange(rows[state], static_cast<State>(other_.size()))]);
    other_.end_row(state);
  }
  for (Term& term : other_.terms) term.state = rows[term.state];
}

bool LogCycles::iterate(std::int64_t most_sweeps) {
  // Each term keeps a share of the one before. Otherwise terms could go round a cycle of
  // patterns, and the bounds would never meet.
  constexpr double kKept = 0.125;
  struct Series {
    Number sum;
    Number term;
  };
  auto series = task_.buffer<Series>(kCycleSums, other_.size());
  auto swept = task_.buffer<Number>(kCycleSums, other_.size(), Number::zero());
  for (std::int64_t row = 0; row < other_.size(); ++row) {
    swept[row] = normalised(values_[other_.states[row]] + product(other_[row], swept));
    series[row] = {Number::zero(), swept[row]};
  }
  for (std::int64_t sweep = 0; sweep < most_sweeps; ++sweep) {
    double low = kInfinity<double>;
    double high = 0;
    double least_summed = kInfinity<double>;  // a sum so far, in units of its next term
    State fastest = other_.states[0];
    for (std::int64_t row = 0; row < other_.size(); ++row) {
      swept[row] = product(other_[row], swept);
      task_.advance(10 + 4 * std::ssize(other_[row]));
      if (is_zero(swept[row]) && is_zero(series[row].term)) continue;
      const double growth = quotient(swept[row], series[row].term);
      if (growth > high) fastest = other_.states[row];
      low = std::min(low, growth);
      high = std::max(high, growth);
      least_summed = std::min(least_summed, quotient(series[row].sum, series[row].term));
    }
    const double least_rest = 1 / (1 - low);
    const double most_rest = 1 / (1 - high);
    if (low > 1 - kNoise || high - low < kNoise ||
        (high < 1 - kNoise && most_rest - least_rest < kTolerance * (least_summed + least_rest))) {
      note_return(fastest, high);
      for (std::int64_t row = 0; row < other_.size() && divergent_ == kNoState; ++row) {
        const Number rest = times(series[row].term, (least_rest + most_rest) / 2);
        values_[other_.states[row]] = normalised(series[row].sum + rest);
      }
      return true;
    }
    for (std::int64_t row = 0; row < other_.size(); ++row) {
      auto& [sum, term] = series[row];
      Number& next = swept[row];
      sum = normalised(sum + times(term, 1 - kKept));
      term = next = normalised(times(term, kKept) + times(next, 1 - kKept));
    }
  }
  for (std::int64_t row = 0; row < other_.size(); ++row) {
    swept[row] = normalised(series[row].sum + series[row].term);
  }
  return std::ranges::none_of(swept, is_zero) && extrapolate(swept, most_sweeps);
}

bool LogCycles::extrapolate(const Buffer<Number>& estimates, std::int64_t most_sweeps) {
  Links rows(task_.budget());
  auto constants = task_.buffer<double>(kCycleSums, other_.size());
  rows.offsets.append(other_.offsets);
  for (std::int64_t row = 0; row < other_.size(); ++row) {
    constants[row] = quotient(values_[other_.states[row]], estimates[row]);
    for (const Term& term : other_[row]) {
      const Number taken = term.factor() * estimates[term.state];
      rows.all.push_back({term.state, quotient(taken, estimates[row])});
    }
  }
  const std::optional<Buffer<double>> ratios = solve_by_gmres(rows, constants, most_sweeps, task_);
  if (!ratios) return false;
  // The sums converge just if the solution is positive. It does not say how narrowly.
  const double* least = std::ranges::min_element(*ratios);
  note_return(other_.states[least - ratios->begin()], *least > 0 ? 1 - kMostDoubt / 2 : 1);
  for (std::int64_t row = 0; row < other_.size() && divergent_ == kNoState; ++row) {
    values_[other_.states[row]] = times(estimates[row], (*ratios)[row]);
  }
  return true;
}

}  // namespace pathsum::detail
