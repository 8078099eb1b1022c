// What the back ends of the transducer are given, and the meaning that they all give it.
//
// The work has three parts, and only the first and last touch anything as large as the logits:
//   1. Each row of the joiner's output becomes a `Cell`: its normaliser, and its two arcs' scores.
//   2. The sum over paths turns the arcs' scores into their shares. It can also be used alone.
//   3. Each cell becomes a row of the gradient.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/element.h"
#include "core/exp.h"
#include "core/lanes.h"
#include "core/softmax.h"
#include "loss/transducer/grid.h"

namespace pathsum::detail::transducer {

/// A value for each of the arcs that leave a node.
template <class T>
struct ArcPair {
  T blank;
  T label;
};

template <class Real>
struct alignas(2 * sizeof(Real)) Cell {
  Softmax<Real> softmax;
  ArcPair<Real> arcs;  ///< the scores as given, and after the sum their shares
};

/// What the forward phase leaves for the backward one. Both arrays are contiguous.
struct Tape {
  static constexpr std::int64_t kCellParts = sizeof(Cell<float>) / sizeof(float);

  void* cells = nullptr;  ///< [batch, frames, rows]
  std::int32_t* classes =
      nullptr;  ///< [batch, frames, rows]: the label's column, if it has a share

  template <class Real>
  PATHSUM_INLINE Cell<Real>& cell(std::int64_t number) const {
    return static_cast<Cell<Real>*>(cells)[number];
  }
};

/// The joiner's output, and how to read it.
struct Joiner {
  JoinerScores scores;
  std::int32_t blank;
  bool from_logits;
};

enum class Status : std::uint8_t {
  ok,
  impossible,  ///< the loss is +inf, and the shares are zero
  undefined,   ///< the loss and the shares are NaN
};

/// Parts 1 and 2, or with no tape part 2 alone. Arrays of reals have the losses' type.
struct Problem {
  Grid grid;
  /// [batch, frames, rows], but the labels' may lack the last row, and has one more frame for an
  /// open end. With a tape, these are views of it.
  ArcPair<Scores> scores = {};
  ArcPair<MutableScores> shares = {};
  bool needs_shares = false;
  MutableVector losses;

  Joiner joiner = {};
  Matrix ids = {};  ///< [batch, at least most_labels]
  /// k2's functions take a label that is the blank, so that the paths' sum may exceed 1.
  bool labels_may_be_blank = false;
  Tape tape = {};

  PATHSUM_INLINE bool has_tape() const { return tape.cells != nullptr; }

  PATHSUM_INLINE std::int64_t cell_number(std::int64_t utterance, std::int64_t frame,
                                          std::int64_t row) const {
    return (utterance * grid.frames + frame) * grid.rows + row;
  }

  /// Part 1 for a node that has arcs, given its row and that row's softmax.
  template <class Element, class Real>
  PATHSUM_INLINE void fill_cell(const Box& box, Node node, std::int64_t number,
                                const Row<const Element>& row, Softmax<Real> softmax) const {
    std::int64_t id = joiner.blank;
    bool is_label = true;
    if (node.label < box.labels) {
      id = load_integer(ids, box.utterance, box.first_label + node.label);
      is_label = id >= 0 && id < row.size && (id != joiner.blank || labels_may_be_blank);
    }
    tape.cell<Real>(number) = {
        softmax, {to_real(row[joiner.blank]), is_label ? to_real(row[id]) : kNaN<Real>}};
    tape.classes[number] = is_label ? static_cast<std::int32_t>(id) : joiner.blank;
  }

  template <class Real>
  PATHSUM_INLINE void clear_cell(std::int64_t number) const {
    tape.cell<Real>(number) = {};
    tape.classes[number] = joiner.blank;
  }

  /// Writes the loss of an utterance whose paths sum to e^log_total, which is NaN if a score was.
  PATHSUM_INLINE Status conclude(const Box& box, double log_total) const {
    const bool is_float = losses.dtype == DType::float32;
    const double stored = is_float ? static_cast<float>(log_total) : log_total;
    if (!box.is_valid || !(stored < kInfinity<double>)) {
      store_real(losses, box.utterance, kNaN<double>);
      return Status::undefined;
    }
    // Rounding could take a near-certain target's probability past 1.
    const bool is_probability =
        joiner.from_logits && grid.delay_penalty == 0 && !labels_may_be_blank;
    store_real(losses, box.utterance, is_probability && stored > 0 ? 0 : 0 - stored);
    return is_finite(stored) ? Status::ok : Status::impossible;
  }

  /// Writes the shares of one row, whose node is `node`. `shares_at(node)` gives those of its arcs.
  template <class Real, class SharesAt>
  PATHSUM_INLINE void deliver(const Box& box, Status status, std::int64_t frame, std::int64_t row,
                              Node node, const SharesAt& shares_at) const {
    ArcPair<double> found{};
    if (status == Status::ok && grid.has_arcs(box, node)) {
      found = shares_at(node);
      if (grid.form == RnntForm::constrained && row > 0 && node.label > 0) {
        found.blank += shares_at(Node{node.frame, node.label - 1}).label;
      }
    } else if (status == Status::undefined && grid.has_arcs(box, node)) {
      found = {kNaN<double>, kNaN<double>};
    }
    const auto flushed = [](double share) {
      return share < kFlushBelow<Real> ? Real{0} : static_cast<Real>(share);
    };
    if (frame < shares.blank.shape[1]) {
      element_of<Real>(shares.blank, box.utterance, frame, row) = flushed(found.blank);
    }
    if (row < shares.label.shape[2]) {
      element_of<Real>(shares.label, box.utterance, frame, row) = flushed(found.label);
    }
  }
};

/// The full scores of the arcs that leave the nodes of one of a box's frames.
template <class Real>
class FrameScores {
 public:
  PATHSUM_INLINE FrameScores(const Problem& problem, const Box& box, std::int64_t frame_in_box)
      : labels_(box.labels),
        rows_(problem.grid.rows),
        has_blanks_(frame_in_box < box.frames),
        is_constrained_(problem.grid.form == RnntForm::constrained) {
    const Grid& grid = problem.grid;
    if (!grid.has_arcs(box, {frame_in_box, 0})) return;
    const std::int64_t frame = box.first_frame + frame_in_box;
    start_ = grid.first_node(box, frame).label;
    end_ = min_of(start_ + rows_, labels_ + 1);
    given_ = {row_of<Real>(problem.scores.blank, box.utterance, frame),
              row_of<Real>(problem.scores.label, box.utterance, frame)};
    if (problem.joiner.from_logits) {
      cells_ = &problem.tape.cell<Real>(problem.cell_number(box.utterance, frame, 0));
    }
    const double middle = static_cast<double>(box.first_frame + box.frames - 1) / 2;
    earliness_ = grid.delay_penalty * (middle - static_cast<double>(frame));
  }

  /// The nodes that have a row.
  PATHSUM_INLINE std::int64_t first_label() const { return max_of<std::int64_t>(start_, 0); }
  PATHSUM_INLINE std::int64_t label_end() const { return end_; }

  /// -inf for the arcs that the node lacks.
  PATHSUM_INLINE ArcPair<double> at(std::int64_t label) const {
    ArcPair<double> found{-kInfinity<double>, -kInfinity<double>};
    if (label < first_label() || label >= end_) return found;
    const std::int64_t row = label - start_;
    const Normaliser normaliser = normaliser_of(row);
    if (has_blanks_) found.blank = normaliser(given_.blank[row]);
    if (label == labels_) return found;
    found.label = normaliser(given_.label[row]) + earliness_;
    if (!is_constrained_) return found;
    found.label +=
        row + 1 == rows_ ? -kInfinity<double> : normaliser_of(row + 1)(given_.blank[row + 1]);
    return found;
  }

 private:
  struct Normaliser {
    double top;
    double log_sum;

    PATHSUM_INLINE double operator()(double score) const { return (score - top) - log_sum; }
  };

  PATHSUM_INLINE Normaliser normaliser_of(std::int64_t row) const {
    if (cells_ == nullptr) return {0, 0};
    return {cells_[row].softmax.top, ::log(static_cast<double>(cells_[row].softmax.sum))};
  }

  std::int64_t labels_;
  std::int64_t rows_;
  bool has_blanks_;
  bool is_constrained_;
  std::int64_t start_ = 0;
  std::int64_t end_ = 0;
  ArcPair<Row<const Real>> given_ = {};
  const Cell<Real>* cells_ = nullptr;
  double earliness_ = 0;
};

}  // namespace pathsum::detail::transducer
