// One of our automata as OpenFst's files have it.
//
// The last state goes, and a final arc becomes its source's final weight. A state has only one such
// weight, so its further final arcs become epsilon arcs into an added final state, which is right
// in either semiring.
#pragma once

#include <limits>

#include "core/task.h"
#include "fsa/graph.h"

namespace pathsum::detail {

inline constexpr float kInfiniteCost = std::numeric_limits<float>::infinity();

/// As a binary file of standard or log arcs lays it out.
struct FileArc {
  Label input;
  Label output;
  float cost;
  State destination;
};

class Exported {
 public:
  /// Throws if the form would lose anything. `fsa` is on the host, and must outlive this.
  Exported(const Fsa& fsa, FileLabels labels, const Task& task);

  const Task& task() const { return task_; }
  bool is_transducer() const { return graph_.is_transducer; }
  State num_states() const { return num_states_; }
  std::int64_t num_arcs() const { return num_arcs_; }
  /// With the file's ids.
  const Symbols& input_symbols() const { return input_symbols_; }
  const Symbols& output_symbols() const { return output_symbols_; }

  /// In the order of the state's arcs. `on_final(cost)` is called at most once.
  template <class OnArc, class OnFinal>
  void visit(State state, OnArc on_arc, OnFinal on_final) const {
    if (state == graph_.final_state()) on_final(0.0F);
    bool is_final = false;
    for (std::int64_t index = graph_.begin(state); index < graph_.end(state); ++index) {
      const Arc& arc = graph_.arcs[index];
      const float cost = 0.0F - arc.score;
      if (arc.label != kFinal) {
        const Label input = in_file(arc.label, shift_);
        const Label output = graph_.is_transducer ? in_file(graph_.outputs[index], 0) : input;
        on_arc(FileArc{input, output, cost, arc.destination});
      } else if (cost < kInfiniteCost && std::exchange(is_final, true)) {
        on_arc(FileArc{0, 0, cost, arc.destination});
      } else if (cost < kInfiniteCost) {
        on_final(cost);
      }
    }
    task_.advance(20 * (1 + graph_.end(state) - graph_.begin(state)));
  }

 private:
  Label in_file(Label label, Label shift) const {
    return label == graph_.epsilon ? 0 : label + shift;
  }

  const Task& task_;
  Graph graph_;
  Label shift_;
  State num_states_ = 0;
  std::int64_t num_arcs_ = 0;
  Symbols input_symbols_;
  Symbols output_symbols_;
};

}  // namespace pathsum::detail
