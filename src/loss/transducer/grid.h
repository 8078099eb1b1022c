// Where an utterance's nodes lie in the arrays: between its bounds, and perhaps pruned.
#pragma once

#include <cstdint>

#include "core/element.h"
#include "core/lanes.h"
#include "pathsum/transducer.h"

namespace pathsum::detail::transducer {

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

}  // namespace pathsum::detail::transducer
