#include "fsa/gmres.h"

#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace pathsum::detail {
namespace {

constexpr int kSteps = 30;
constexpr double kMostResidual = 5e-14;

using Values = std::span<double>;

double dot(Values a, Values b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0); }

void add_multiple(Values to, double factor, Values from) {
  for (std::size_t at = 0; at < to.size(); ++at) to[at] += factor * from[at];
}

/// Returns the length that it had.
double make_unit(Values values) {
  const double length = std::sqrt(dot(values, values));
  for (double& value : values) value /= length;
  return length;
}

class Gmres {
 public:
  Gmres(const Links& rows, const Buffer<double>& constants, const Task& task)
      : rows_(rows),
        constants_(constants),
        task_(task),
        size_(rows.size()),
        x_(task.budget(), kCycleSums, size_, 1),
        scales_(task.budget(), kCycleSums, size_, 0),
        bases_(task.budget(), kCycleSums, (kSteps + 1) * size_, 0) {}

  /// The largest, relative to its state's size, or NaN if there has been an overflow.
  double measure_residual() {
    const Values residual = basis(0);
    for (State state = 0; state < size_; ++state) {
      residual[state] = x_[state];
      scales_[state] = std::abs(x_[state]);
    }
    sweep(residual, 1);
    sweep(scales_, 1);
    double largest = 0;
    for (State state = 0; state < size_; ++state) {
      residual[state] = (residual[state] - x_[state]) / scales_[state];
      if (!std::isfinite(residual[state])) return std::nan("");
      largest = std::max(largest, std::abs(residual[state]));
    }
    return largest;
  }

  /// Makes the correction, within kSteps directions, that leaves the least of that residual.
  void improve() {
    std::array<std::array<double, kSteps + 1>, kSteps> columns{};
    std::array<std::array<double, 2>, kSteps> rotations{};
    std::array<double, kSteps + 1> wanted{make_unit(basis(0))};
    const double enough = 1e-10 * wanted[0];
    const auto rotate = [&](std::array<double, kSteps + 1>& column, int at) {
      const auto [cosine, sine] = rotations[at];
      const double upper = column[at];
      column[at] = cosine * upper + sine * column[at + 1];
      column[at + 1] = cosine * column[at + 1] - sine * upper;
    };
    int steps = 0;
    for (; steps < kSteps && std::abs(wanted[steps]) > enough; ++steps) {
      auto& column = columns[steps];
      extend_basis(steps, column);
      for (int at = 0; at < steps; ++at) rotate(column, at);
      const double length = std::hypot(column[steps], column[steps + 1]);
      rotations[steps] = {column[steps] / length, column[steps + 1] / length};
      rotate(column, steps);
      rotate(wanted, steps);
    }
    for (int step = steps - 1; step >= 0; --step) {
      const double weight = wanted[step] / columns[step][step];
      for (int at = 0; at < step; ++at) wanted[at] -= weight * columns[step][at];
      for (State state = 0; state < size_; ++state) {
        x_[state] += weight * scales_[state] * basis(step)[state];
      }
    }
  }

  Buffer<double> solution() && { return std::move(x_); }

 private:
  Values basis(int index) {
    return {bases_.data() + index * size_, bases_.data() + (index + 1) * size_};
  }

  void sweep(Values values, double share_of_constants) const {
    for (State state = 0; state < size_; ++state) {
      double sum = share_of_constants * constants_[state];
      for (const Link& link : rows_.of(state)) sum += link.score * values[link.other];
      values[state] = sum;
      task_.advance(kSteps + 2 * std::ssize(rows_.of(state)));
    }
  }

  /// Applies 1 - sweep to the last direction, and gives the result's parts along each.
  void extend_basis(int last, Values parts) {
    const Values from = basis(last);
    const Values next = basis(last + 1);
    for (State state = 0; state < size_; ++state) next[state] = from[state] * scales_[state];
    sweep(next, 0);
    for (State state = 0; state < size_; ++state) {
      next[state] = from[state] - next[state] / scales_[state];
    }
    for (int index = 0; index <= last; ++index) {
      parts[index] = dot(next, basis(index));
      add_multiple(next, -parts[index], basis(index));
    }
    parts[last + 1] = make_unit(next);
  }

  const Links& rows_;
  const Buffer<double>& constants_;
  const Task& task_;
  std::int64_t size_;
  Buffer<double> x_;
  Buffer<double> scales_;
  Buffer<double> bases_;
};

}  // namespace

std::optional<Buffer<double>> solve_by_gmres(const Links& rows, const Buffer<double>& constants,
                                             std::int64_t most_sweeps, const Task& task) {
  Gmres gmres(rows, constants, task);
  for (std::int64_t sweeps = 0; sweeps < most_sweeps; sweeps += kSteps) {
    const double residual = gmres.measure_residual();
    if (residual < kMostResidual) return std::move(gmres).solution();
    if (std::isnan(residual)) break;
    gmres.improve();
  }
  return std::nullopt;
}

}  // namespace pathsum::detail
