// Beam search for a transducer with a stateless predictor, through a graph, one label a frame
// (Kang et al., "Fast and parallel decoding for transducer", 2022).
//
// A state is the last few labels, its context, and a state of the graph. Which states survive, and
// what the lattice holds, follow what k2 is seen to do, so that recipes give the same results.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

/// Python has checked that all are positive, and that a context fits an int64.
struct TransducerLimits {
  std::int64_t classes;
  std::int64_t history;  ///< the labels in a context
  double beam;
  std::int64_t most_states;
  std::int64_t most_contexts;
};

/// One utterance's search so far.
struct TransducerStream {
  struct Key {
    std::int64_t context;  ///< its labels as digits, the latest last
    State state;

    auto operator<=>(const Key&) const = default;
  };
  struct Survivor {
    Key key;
    double score;
  };
  struct Link {
    Index source;       ///< among the frame's states
    Index destination;  ///< among the next frame's
    Index graph_arc;    ///< kNoIndex for the blank that stays in the graph's state
    Index context;      ///< among the frame's
    Label label;
    float score;
  };
  struct Frame {
    Index states;
    std::vector<Link> links;  ///< by source
  };

  /// In the order of their keys.
  std::vector<Survivor> survivors{Survivor{}};
  std::vector<Frame> frames;
};

using TransducerStreams = std::span<TransducerStream* const>;

/// Where each stream's contexts start, and the labels of each context.
Columns contexts_of(TransducerStreams streams, const TransducerLimits& limits, const Task& task);

/// Takes one frame. `log_probs` is [contexts, classes], row-major. After an error, no stream has
/// moved. The graphs are on the host.
void advance(TransducerStreams streams, std::span<const Fsa> graphs,
             std::span<const float> log_probs, const TransducerLimits& limits, const Task& task);

/// The lattices of each stream's first frames. The last frame's links become the final arcs: those
/// that end the graph, or if there are none and `allows_partial`, all of them.
/// The columns give each arc's graph arc, frame and context, or kNoIndex.
Made lattices_of(TransducerStreams streams, std::span<const std::int64_t> frame_counts,
                 bool allows_partial, const Task& task);

}  // namespace pathsum::detail::k2
