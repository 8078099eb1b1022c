// The transducer as the textbook has it: float64, in log space, one node at a time.
#include <algorithm>
#include <cmath>
#include <vector>

#include "fsa/semiring.h"
#include "loss/transducer/backends.h"

namespace pathsum::detail::transducer {
namespace {

constexpr double kLogZero = -kInfinity<double>;

double log_add(double a, double b) { return plus(Semiring::log, a, b); }

template <class Element>
Softmax<RealFor<Element>> softmax_of(const Row<const Element>& logits) {
  auto top = -kInfinity<RealFor<Element>>;
  for (std::int64_t at = 0; at < logits.size; ++at) top = std::max(top, to_real(logits[at]));
  double sum = 0;
  for (std::int64_t at = 0; at < logits.size; ++at) {
    sum += std::exp(static_cast<double>(to_real(logits[at])) - top);
  }
  return {top, static_cast<RealFor<Element>>(sum)};
}

/// Calls `visit(frame, row, node)` for each of the arrays' rows.
template <class Visit>
void for_rows(const Grid& grid, const Box& box, Visit visit) {
  for (std::int64_t frame = 0; frame < grid.frames_with_arcs(); ++frame) {
    const Node first = grid.first_node(box, frame);
    for (std::int64_t row = 0; row < grid.rows; ++row) {
      visit(frame, row, Node{first.frame, first.label + row});
    }
  }
}

template <class Element>
void fill_cells(const Problem& problem, const Box& box) {
  using Real = RealFor<Element>;
  for_rows(problem.grid, box, [&](std::int64_t frame, std::int64_t row, Node node) {
    const std::int64_t number = problem.cell_number(box.utterance, frame, row);
    if (!problem.grid.has_arcs(box, node)) return problem.clear_cell<Real>(number);
    const auto scores = joiner_row<Element>(problem.joiner.scores, box.utterance, frame, row);
    problem.fill_cell(box, node, number, scores,
                      problem.joiner.from_logits ? softmax_of(scores) : Softmax<Real>{0, 1});
  });
}

template <class Real>
void sum_paths(const Problem& problem, const Box& box) {
  // A spare frame and label, for the arcs that do not exist to lead to.
  const std::int64_t width = box.labels + 2;
  const std::int64_t size = (box.frames + 2) * width;
  const std::int64_t end = box.frames * width + box.labels;
  const std::int64_t after_label = problem.grid.form == RnntForm::regular ? 1 : width + 1;

  std::vector<ArcPair<double>> scores(size);
  std::vector<double> alpha(size, kLogZero);
  std::vector<double> beta(size, kLogZero);
  alpha[0] = beta[end] = 0;
  bool is_defined = true;
  for (std::int64_t at = 0; at <= end; ++at) {
    const auto [blank, label] = scores[at] =
        FrameScores<Real>(problem, box, at / width).at(at % width);
    is_defined = is_defined && blank < kInfinity<double> && label < kInfinity<double>;
    alpha[at + width] = log_add(alpha[at + width], alpha[at] + blank);
    alpha[at + after_label] = log_add(alpha[at + after_label], alpha[at] + label);
  }
  for (std::int64_t at = end - 1; at >= 0; --at) {
    beta[at] =
        log_add(scores[at].blank + beta[at + width], scores[at].label + beta[at + after_label]);
  }

  const Status status = problem.conclude(box, is_defined ? alpha[end] : kNaN<double>);
  if (!problem.needs_shares) return;
  const auto shares_at = [&](Node node) {
    const std::int64_t at = node.frame * width + node.label;
    const auto share = [&](double rest) {
      return std::exp(std::min(alpha[at] + rest - alpha[end], 0.0));
    };
    return ArcPair<double>{share(scores[at].blank + beta[at + width]),
                           share(scores[at].label + beta[at + after_label])};
  };
  for_rows(problem.grid, box, [&](std::int64_t frame, std::int64_t row, Node node) {
    problem.deliver<Real>(box, status, frame, row, node, shares_at);
  });
}

}  // namespace

void forward_reference(const Problem& problem) {
  for (std::int64_t utterance = 0; utterance < problem.grid.batch; ++utterance) {
    const Box box = problem.grid.box(utterance);
    if (problem.has_tape()) {
      visit_floating(problem.joiner.scores.dtype,
                     [&]<class Element>(Element) { fill_cells<Element>(problem, box); });
    }
    problem.losses.dtype == DType::float32 ? sum_paths<float>(problem, box)
                                           : sum_paths<double>(problem, box);
  }
}

void backward_reference(const Backward& backward) {
  const Dims<4>& shape = backward.gradient.shape;
  visit_floating(backward.gradient.dtype, [&]<class Element>(Element) {
    for (std::int64_t number = 0; number < shape[0] * shape[1] * shape[2]; ++number) {
      const auto [utterance, frame, row] = place_of(number, shape[1], shape[2]);
      const auto scores = joiner_row<Element>(backward.joiner.scores, utterance, frame, row);
      const auto out = joiner_row<Element>(backward.gradient, utterance, frame, row);
      const RowGradient<RealFor<Element>> gradient(backward, number, backward.scale(utterance));
      for (std::int64_t at = 0; at < out.size; ++at) {
        out[at] = from_real<Element>(gradient.has_share() ? gradient.at(at, to_real(scores[at]))
                                                          : gradient.filler());
      }
    }
  });
}

}  // namespace pathsum::detail::transducer
