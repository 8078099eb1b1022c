#include "lang/ctc_expansion.h"

#include <span>
#include <utility>

#include "core/hash_index.h"
#include "fsa/connect.h"

namespace pathsum::detail {
namespace {

constexpr const char* kPlaces = "the pairs of a state and the last frame";

/// A state of the result.
struct Place {
  State state;
  Label last_frame;
  /// Epsilon arcs are taken only just before a token or the end, never between a token's frames or
  /// blanks, which would count an alignment more than once.
  bool is_after_epsilon;

  bool operator==(const Place&) const = default;
};

/// Most states are entered by one token only, and become two places: after a blank, and after that
/// token. Those keep the graph's order, and need no hashing. The other places follow them.
class Expansion {
 public:
  Expansion(const Graph& graph, Label blank, const Task& task)
      : graph_(graph),
        blank_(blank),
        task_(task),
        usual_(task.budget(), kPlaces, graph.num_states, {}),
        others_(task.budget(), kPlaces),
        index_(task.budget(), kPlaces),
        result_(task, true, graph.epsilon) {}

  Draft build() && {
    number_usual_places();
    for (State state = 0; state < graph_.final_state(); ++state) {
      const auto [number, token] = usual_[state];
      if (number != kNoState) add_arcs(number, {state, blank_, false});
      if (token != kNoToken) add_arcs(number + 1, {state, token, false});
    }
    for (State other = 0; other < others_.size(); ++other) {
      add_arcs(usual_count_ + other, others_[other]);
    }
    result_.finish(usual_count_ + others_.size(), task_);
    if (may_have_dead_ends_) trim(result_, task_);
    return std::move(result_);
  }

 private:
  static constexpr Label kNoToken = -1;

  struct UsualPlaces {
    State number = kNoState;  ///< of the place after a blank; the other is the next
    Label token = kNoToken;
  };

  void number_usual_places() {
    for (const Arc& arc : std::span(graph_.arcs, graph_.num_arcs)) {
      if (arc.label != graph_.epsilon && arc.label != kFinal)
        usual_[arc.destination].token = arc.label;
    }
    for (State state = 0; state < graph_.final_state(); ++state) {
      const bool has_token = usual_[state].token != kNoToken;
      if (!has_token && state > 0) continue;
      usual_[state].number = usual_count_;
      usual_count_ = next_state(std::int64_t{usual_count_} + (has_token ? 2 : 1), task_);
    }
    task_.advance(2 * graph_.num_arcs);
  }

  State number_of(const Place& place) {
    if (!place.is_after_epsilon) {
      const auto [number, token] = usual_[place.state];
      if (place.last_frame == blank_) return number;
      if (place.last_frame == token) return number + 1;
    }
    const State fresh = next_state(usual_count_ + others_.size(), task_) - usual_count_;
    const std::uint64_t hash = hash_with(hash_with(0, place.state),
                                         2 * place.last_frame + (place.is_after_epsilon ? 1 : 0));
    const State other =
        index_.find_or_add(hash, fresh, [&](State old) { return others_[old] == place; });
    if (other == fresh) others_.push_back(place);
    return usual_count_ + other;
  }

  void add_arcs(State source, Place place) {
    const auto [state, last_frame, is_after_epsilon] = place;
    if (!is_after_epsilon) {
      result_.add({source, source, last_frame, 0}, graph_.epsilon);
      if (last_frame != blank_) {
        result_.add({source, number_of({state, blank_, false}), blank_, 0}, graph_.epsilon);
      }
    }
    bool goes_on = !is_after_epsilon || last_frame == blank_;
    for (std::int64_t index = graph_.begin(state); index < graph_.end(state); ++index) {
      const Arc& arc = graph_.arcs[index];
      if (arc.label == last_frame) continue;  // a repeat needs a blank first
      const bool is_epsilon = arc.label == graph_.epsilon;
      const Place next{arc.destination, is_epsilon ? last_frame : arc.label, is_epsilon};
      result_.add({source, arc.label == kFinal ? kNoState : number_of(next), arc.label, arc.score},
                  graph_.outputs[index]);
      goes_on |= !is_epsilon;
    }
    may_have_dead_ends_ |= !goes_on;
    task_.advance(40 + 20 * (graph_.end(state) - graph_.begin(state)));
  }

  const Graph& graph_;
  Label blank_;
  const Task& task_;
  Buffer<UsualPlaces> usual_;
  State usual_count_ = 0;
  Buffer<Place> others_;
  HashIndex index_;
  Draft result_;
  bool may_have_dead_ends_ = false;
};

}  // namespace

Draft ctc_expansion(const Graph& graph, Label blank, const Task& task) {
  if (graph.is_empty()) return {task, true, graph.epsilon};
  return Expansion(graph, blank, task).build();
}

}  // namespace pathsum::detail
