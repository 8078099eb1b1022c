// One automaton as an algorithm makes it, with the origins of its arcs.
#pragma once

#include <cstdint>
#include <span>

#include "core/task.h"
#include "fsa/graph.h"

namespace pathsum::detail {

inline constexpr std::int64_t kNoArc = -1;

enum class Tracing : std::uint8_t {
  none,
  one,   ///< each arc comes of one arc of the operand, or of kNoArc
  many,  ///< each comes of any number
};

/// Which arcs of one operand made each arc. With `Tracing::none`, adding to it does nothing.
class Origins {
 public:
  Origins() = default;
  Origins(const Task& task, Tracing tracing);

  Tracing tracing() const { return tracing_; }
  bool is_kept() const { return tracing_ != Tracing::none; }

  void reserve(std::int64_t arc_count) {
    if (tracing_ == Tracing::one) arcs_.reserve(arc_count);
  }

  /// For the next arc.
  void add(std::int64_t arc) {
    if (tracing_ == Tracing::one) arcs_.push_back(arc);
    if (tracing_ == Tracing::many) add_all({&arc, arc == kNoArc ? 0U : 1U});
  }
  /// For the next arc. Not for `Tracing::one`.
  void add_all(std::span<const std::int64_t> arcs);

  /// Never holds kNoArc.
  std::span<const std::int64_t> of(std::int64_t arc) const;

  /// With `Tracing::one`, an entry for each arc.
  std::span<const std::int64_t> all() const { return arcs_; }

  /// Forgets the arcs for which `is_kept(arc)` is false.
  template <class IsKept>
  void filter(std::int64_t count, IsKept is_kept);

  /// These origins are arcs of an intermediate automaton; the result gives their own origins.
  Origins through(const Origins& earlier, const Task& task) const;

 private:
  Tracing tracing_ = Tracing::none;
  Buffer<std::int64_t> arcs_;
  Buffer<std::int64_t> offsets_;
};

template <class IsKept>
void Origins::filter(std::int64_t count, IsKept is_kept) {
  if (tracing_ == Tracing::none) return;
  const bool is_ragged = tracing_ == Tracing::many;
  std::int64_t rows = 0;
  std::int64_t entries = 0;
  for (std::int64_t arc = 0, entry = 0; arc < count; ++arc) {
    const std::int64_t end = is_ragged ? offsets_[arc + 1] : arc + 1;
    if (is_kept(arc)) {
      while (entry < end) arcs_[entries++] = arcs_[entry++];
      if (is_ragged) offsets_[++rows] = entries;
    }
    entry = end;
  }
  arcs_.resize(entries);
  if (is_ragged) offsets_.resize(rows + 1);
}

/// Add arcs in the order of their sources, with an origin for each, and then call `finish`.
struct Draft {
  Buffer<Arc> arcs;
  Buffer<Label> outputs;         ///< empty for an acceptor
  Buffer<std::int64_t> offsets;  ///< set by `finish`
  Origins origins;
  Origins second_origins;  ///< in a second operand
  Label epsilon = kEpsilon;
  bool is_transducer = false;

  Draft() = default;
  /// It starts as an automaton with no states, which needs no `finish`.
  Draft(const Task& task, bool transducer, Label epsilon_label = kEpsilon,
        Tracing tracing = Tracing::none, Tracing second_tracing = Tracing::none);

  /// Each arc's origin is itself.
  static Draft copy_of(const Graph& graph, const Task& task, Tracing tracing = Tracing::none);
  /// The arcs, whose sources are below `states`, with their offsets. Those of one source keep their
  /// order. With outputs, it is a transducer.
  static Draft sorted_by_source(std::span<const Arc> arcs, std::span<const Label> outputs,
                                std::int64_t states, const Task& task);

  void reserve(std::int64_t arc_count);

  /// An acceptor ignores `output`. A final arc may have any destination until `finish`.
  void add(const Arc& arc, Label output) {
    arcs.push_back(arc);
    if (is_transducer) outputs.push_back(output);
  }
  void add_final(State source, float score) { add({source, kNoState, kFinal, score}, kFinal); }

  /// Adds the last state after the given number of others, and points the final arcs at it. With
  /// no others, there is no last state either. Throws if a score has overflowed.
  void finish(std::int64_t states_before_last, const Task& task);

  /// Valid until the draft changes.
  Graph graph() const;
};

/// The number for one more state after `count`. Throws a LimitError if there is none.
State next_state(std::int64_t count, const Task& task);

}  // namespace pathsum::detail
