#include "lang/ctc_expansion.h"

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

class Expansion {
 public:
  Expansion(const Graph& graph, Label blank, const Task& task)
      : graph_(graph),
        blank_(blank),
        task_(task),
        places_(task.budget(), kPlaces),
        usual_(task.budget(), kPlaces, graph.num_states, {}),
        others_(task.budget(), kPlaces),
        result_(task, true, graph.epsilon) {}

  Draft build() && {
    number_of({0, blank_, false});
    for (State source = 0; source < places_.size(); ++source) add_arcs(source);
    result_.finish(places_.size(), task_);
    if (may_have_dead_ends_) trim(result_, task_);
    return std::move(result_);
  }

 private:
  /// Most states are entered by one token only, so their two places need no hashing.
  struct UsualPlaces {
    State after_blank = kNoState;
    State after_token = kNoState;
    Label token = kEpsilon;
  };

  State number_of(const Place& place) {
    const State fresh = next_state(places_.size(), task_);
    State number = fresh;
    if (State* slot = usual_slot(place)) {
      if (*slot == kNoState) *slot = fresh;
      number = *slot;
    } else {
      const std::uint64_t hash = hash_with(hash_with(0, place.state),
                                           2 * place.last_frame + (place.is_after_epsilon ? 1 : 0));
      number = others_.find_or_add(hash, fresh, [&](State old) { return places_[old] == place; });
    }
    if (number == fresh) places_.push_back(place);
    return number;
  }

  State* usual_slot(const Place& place) {
    if (place.is_after_epsilon) return nullptr;
    UsualPlaces& usual = usual_[place.state];
    if (place.last_frame == blank_) return &usual.after_blank;
    if (usual.after_token == kNoState) usual.token = place.last_frame;
    return usual.token == place.last_frame ? &usual.after_token : nullptr;
  }

  void add_arcs(State source) {
    const auto [state, last_frame, is_after_epsilon] = places_[source];
    if (!is_after_epsilon) {
      result_.add({source, source, last_frame, 0}, graph_.epsilon);
      if (last_frame != blank_) {
        result_.add({source, number_of({state, blank_, false}), blank_, 0}, graph_.epsilon);
      }
    }
    bool goes_on = !is_after_epsilon;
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
  Buffer<Place> places_;
  Buffer<UsualPlaces> usual_;
  HashIndex others_;
  Draft result_;
  bool may_have_dead_ends_ = false;
};

}  // namespace

Draft ctc_expansion(const Graph& graph, Label blank, const Task& task) {
  if (graph.is_empty()) return {task, true, graph.epsilon};
  return Expansion(graph, blank, task).build();
}

}  // namespace pathsum::detail
