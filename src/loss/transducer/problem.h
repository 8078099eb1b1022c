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
#include "pathsum/transducer.h"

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

/// One utterance's nodes: (0, 0) to (frames, labels), counted from its first frame and label.
struct Box {
  std::int64_t utterance;
  std::int64_t first_frame;
  std::int64_t first_label;
  std::int64_t frames;
  std::int64_t labels;
  bool is_valid;
};

struct Node {
  std::int64_t frame;
  std::int64_t label;
};

/// Where the nodes of a batch lie in arrays of [batch, frames, rows].
struct Grid {
  std::int64_t batch;
  std::int64_t frames;
  std::int64_t rows;
  std::int64_t most_labels;
  RnntForm form;
  double delay_penalty;
  /// Labels may be written after the last frame too.
  bool has_open_end = false;
  Vector frame_ends = {};
  Vector label_ends = {};
  Matrix origins = {};  ///< [batch, 2]: the first label and frame. Null means zeros.
  Matrix starts = {};   ///< [batch, frames]: the label of row 0. Null means zeros.

  /// An utterance whose bounds are wrong has all the nodes, so that all of it gets NaN.
  PATHSUM_INLINE Box box(std::int64_t utterance) const {
    const bool has_origin = origins.data != nullptr;
    const std::int64_t first_label = has_origin ? load_integer(origins, utterance, 0) : 0;
    const std::int64_t first_frame = has_origin ? load_integer(origins, utterance, 1) : 0;
    const std::int64_t label_end = load_integer(label_ends, utterance);
    const std::int64_t frame_end = load_integer(frame_ends, utterance);
    if (first_label < 0 || first_label > label_end || label_end > most_labels || first_frame < 0 ||
        first_frame > frame_end || frame_end > frames) {
      return {utterance, 0, 0, frames, most_labels, false};
    }
    return {utterance, first_frame, first_label, frame_end - first_frame, label_end - first_label,
            true};
  }

  /// The frames of the box from which any arc leaves.
  PATHSUM_INLINE std::int64_t frames_with_arcs(const Box& box) const {
    return box.frames + (has_open_end ? 1 : 0);
  }

  /// The arrays' frames that hold any arc.
  PATHSUM_INLINE std::int64_t frames_with_arcs() const { return frames + (has_open_end ? 1 : 0); }

  /// The node in row 0 of one of the arrays' frames. It may be outside the box.
  PATHSUM_INLINE Node first_node(const Box& box, std::int64_t frame) const {
    constexpr std::int64_t far = std::int64_t{1} << 40;
    const std::int64_t start =
        starts.data == nullptr ? 0 : load_integer(starts, box.utterance, frame);
    return {frame - box.first_frame, max_of(min_of(start, far), -far) - box.first_label};
  }

  PATHSUM_INLINE bool has_arcs(const Box& box, Node node) const {
    return node.frame >= 0 && node.frame < frames_with_arcs(box) && node.label >= 0 &&
           node.label <= box.labels;
  }
};

template <class Real, class Void>
PATHSUM_INLINE auto& element_of(const View<3, Void>& view, std::int64_t utterance,
                                std::int64_t frame, std::int64_t row) {
  return row_of<Real>(view, utterance, frame)[row];
}

template <class Element, class Void>
PATHSUM_INLINE auto joiner_row(const View<4, Void>& scores, std::int64_t utterance,
                               std::int64_t frame, std::int64_t row) {
  using Qualified = std::conditional_t<std::is_const_v<Void>, const Element, Element>;
  return Row<Qualified>{static_cast<Qualified*>(scores.data) + utterance * scores.strides[0] +
                            frame * scores.strides[1] + row * scores.strides[2],
                        scores.strides[3], scores.shape[3]};
}

struct RowAt {
  std::int64_t utterance;
  std::int64_t frame;
  std::int64_t row;
};

/// Rows are numbered as a tape's cells are.
PATHSUM_INLINE RowAt place_of(std::int64_t number, std::int64_t frames, std::int64_t rows) {
  return {number / rows / frames, number / rows % frames, number % rows};
}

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

/// Part 3: `gradient` = `upstream` times the losses' derivative.
struct Backward {
  Joiner joiner;
  Tape tape;
  double clamp;     ///< +inf for none
  Vector upstream;  ///< [batch]; null means ones
  MutableJoinerScores gradient;

  PATHSUM_INLINE double scale(std::int64_t utterance) const {
    return upstream.data == nullptr ? 1 : load_real(upstream, utterance);
  }
};

/// One row of the gradient.
template <class Real>
class RowGradient {
 public:
  PATHSUM_INLINE RowGradient(const Backward& work, std::int64_t number, double scale)
      : cell_(work.tape.cell<Real>(number)),
        columns_{work.joiner.blank, work.tape.classes[number]},
        share_(cell_.arcs.blank + cell_.arcs.label),
        clamp_(static_cast<Real>(work.clamp)),
        scale_(static_cast<Real>(scale)),
        from_logits_(work.joiner.from_logits) {}

  /// If not, the row holds only `filler`, and its scores need not be read. A smaller share would
  /// make denormals of the softmax's smallest terms.
  PATHSUM_INLINE bool has_share() const {
    return scale_ != 0 && share_ >= static_cast<Real>(kIsFloat<Real> ? 0x1p-36 : 0x1p-100);
  }

  /// A loss that the caller masked out gives no NaN.
  PATHSUM_INLINE float filler() const { return scale_ != 0 && is_nan(share_) ? kNaN<float> : 0; }

  PATHSUM_INLINE const ArcPair<std::int32_t>& columns() const { return columns_; }

  /// From logits, for columns that are neither arc's.
  template <class V>
  PATHSUM_INLINE V elsewhere(V logits) const {
    return min_of(softmax_term(logits), splat<V>(clamp_)) * scale_;
  }

  PATHSUM_INLINE Real at(std::int64_t column, Real score) const {
    Real value = from_logits_ ? softmax_term(score) : 0;
    if (column == columns_.blank) value -= cell_.arcs.blank;
    if (column == columns_.label) value -= cell_.arcs.label;
    return max_of(min_of(value, clamp_), -clamp_) * scale_;
  }

 private:
  template <class V>
  PATHSUM_INLINE V softmax_term(V logits) const {
    return exp_nonpositive(logits - cell_.softmax.top) * (share_ / cell_.softmax.sum);
  }

  Cell<Real> cell_;
  ArcPair<std::int32_t> columns_;
  Real share_;
  Real clamp_;
  Real scale_;
  bool from_logits_;
};

}  // namespace pathsum::detail::transducer
