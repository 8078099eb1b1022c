// Determinization that remembers paths, so that every attribute of an arc can follow them.
//
// A state of the result is a set of best paths that have the same labels and start at one state,
// their base. Arcs that all of them share are written out at once, which moves the base on. The
// base and the labels then name the set exactly, with no comparing of scores.
#include <algorithm>

#include "core/hash_index.h"
#include "fsa/connect.h"
#include "fsa/k2/algorithms.h"
#include "fsa/k2/properties.h"
#include "fsa/label_order.h"
#include "fsa/semiring.h"
#include "fsa/sorting.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kSets = "the sets of paths";

class PathDeterminizer {
 public:
  PathDeterminizer(const Graph& graph, std::optional<Semiring> pushing, Writer& writer,
                   const Task& task)
      : graph_(graph),
        pushing_(pushing),
        writer_(writer),
        task_(task),
        is_useful_(useful_states(graph, task)),
        sets_(task.buffer<Set>(kSets)),
        steps_(task.buffer<Step>(kSets)),
        moves_(task.buffer<Move>(kSets)),
        cursors_(task.buffer<Index>(kSets)),
        decided_(task.buffer<State>(kSets, graph.num_states, kNoState)),
        undecided_(task.budget(), kSets) {}

  void run() {
    if (graph_.is_empty() || is_useful_[0] == 0) return;
    number_of_decided(0);
    while (writer_.state() < sets_.size()) {
      const Set from = sets_[writer_.state()];
      list_moves(from);
      for (const Move* begin = moves_.begin(); begin != moves_.end();) begin = follow(from, begin);
      writer_.end_state();
    }
  }

 private:
  /// The last arc of a path. The steps before it belong to earlier sets.
  struct Step {
    Index arc;
    Index previous;
    Index first_arc;  ///< the one that leaves the base
    double score;     ///< from the base
  };

  /// Its paths end at `steps_[begin]` to `steps_[end]`. If it is decided, there are none.
  struct Set {
    State base;
    Index length = 0;
    Index begin = 0;
    Index end = 0;
    std::uint64_t labels_hash = 0;
    double pushed = 0;
  };

  struct Move {
    std::uint64_t key;  ///< the label, and then the destination
    Index arc;
    Index previous;

    auto operator<=>(const Move&) const = default;
  };

  const Arc& arc_of(Index step) const { return graph_.arcs[steps_[step].arc]; }

  void list_moves(const Set& from) {
    moves_.clear();
    const auto add = [&](State state, Index step) {
      for (std::int64_t index = graph_.begin(state); index < graph_.end(state); ++index) {
        const Arc& arc = graph_.arcs[index];
        if (is_useful_[arc.destination] == 0 || arc.score == kImpossible) continue;
        moves_.push_back(
            {sort_key(arc.label, kEpsilon, arc.destination), static_cast<Index>(index), step});
      }
    };
    if (from.length == 0) add(from.base, kNoIndex);
    for (Index step = from.begin; step < from.end; ++step) add(arc_of(step).destination, step);
    if (!std::ranges::is_sorted(moves_)) stoppable_sort(moves_, task_);
    task_.advance(20 * moves_.size());
  }

  /// Writes the arc for the moves that have the first one's label, and returns the move after them.
  const Move* follow(const Set& from, const Move* first) {
    const Label label = graph_.arcs[first->arc].label;
    Set to{from.base, from.length + 1, checked_index(steps_.size(), task_), 0,
           hash_with(from.labels_hash, label)};
    const Move* move = first;
    for (; move != moves_.end() && move->key >> 32 == first->key >> 32; ++move) {
      Step step{move->arc, move->previous, move->arc, graph_.arcs[move->arc].score};
      if (move->previous != kNoIndex) {
        step.first_arc = steps_[move->previous].first_arc;
        step.score += steps_[move->previous].score;
      }
      if (move == first || move->key != move[-1].key) {
        steps_.push_back(step);
      } else if (step.score > steps_.back().score) {
        steps_.back() = step;
      }
    }
    to.end = checked_index(steps_.size(), task_);
    const double written = write_shared_arcs(to);
    for (Index step = to.begin; pushing_ && to.length > 0 && step < to.end; ++step) {
      const double score = steps_[step].score;
      to.pushed = step == to.begin ? score : plus(*pushing_, to.pushed, score);
    }
    const State number = label == kFinal ? kNoState : number_of(to);
    if (number != sets_.size() - 1 || sets_.back().begin != to.begin || to.length == 0) {
      steps_.resize(to.begin);
    }
    writer_.add(number, label, static_cast<float>(written + to.pushed - from.pushed),
                writer_.column(1).size());
    return move;
  }

  /// Moves the base past the arcs that all the paths share, and returns their score.
  double write_shared_arcs(Set& set) {
    const std::span<Step> ends(steps_.begin() + set.begin, steps_.begin() + set.end);
    const auto starts_alike = [&](const Step& step) { return step.first_arc == ends[0].first_arc; };
    if (!std::ranges::all_of(ends, starts_alike)) return 0;

    // Walk back until the paths meet.
    cursors_.clear();
    for (Index step = set.begin; step < set.end; ++step) cursors_.push_back(step);
    Index apart = 0;
    for (; std::ranges::count(cursors_, cursors_[0]) < cursors_.size(); ++apart) {
      for (std::int64_t path = 0; path < cursors_.size(); ++path) {
        ends[path].first_arc = steps_[cursors_[path]].arc;
        cursors_[path] = steps_[cursors_[path]].previous;
      }
      task_.advance(5 * cursors_.size());
    }
    Buffer<Index>& map = writer_.column(1);
    map.resize_uninitialised(map.size() + set.length - apart);
    double score = 0;
    for (Index back = 1, step = cursors_[0]; back <= set.length - apart; ++back) {
      map[map.size() - back] = static_cast<Index>(graph_.first_arc + steps_[step].arc);
      score += arc_of(step).score;
      step = steps_[step].previous;
    }
    for (Step& end : ends) end.score -= score;
    set.base = arc_of(cursors_[0]).destination;
    set.length = apart;
    set.labels_hash = hash_of_labels(set);
    return score;
  }

  std::uint64_t hash_of_labels(const Set& set) {
    cursors_.resize(set.length);
    for (Index place = set.length, step = set.begin; place-- > 0; step = steps_[step].previous) {
      cursors_[place] = step;
    }
    std::uint64_t hash = 0;
    for (const Index step : cursors_) hash = hash_with(hash, arc_of(step).label);
    return hash;
  }

  bool are_alike(const Set& a, const Set& b) const {
    if (a.base != b.base || a.length != b.length) return false;
    for (Index left = a.length, in_a = a.begin, in_b = b.begin; left > 0; --left) {
      if (arc_of(in_a).label != arc_of(in_b).label) return false;
      in_a = steps_[in_a].previous;
      in_b = steps_[in_b].previous;
    }
    return true;
  }

  State number_of_decided(State base) {
    if (decided_[base] == kNoState) {
      decided_[base] = next_state(sets_.size(), task_);
      sets_.push_back({base});
    }
    return decided_[base];
  }

  State number_of(const Set& set) {
    if (set.length == 0) return number_of_decided(set.base);
    constexpr std::int64_t kPatience = 1000;
    if (set.length > graph_.num_states + kPatience) {
      task_.fail<LimitError>("paths from state ", set.base,
                             " have the same labels and stay apart for ", set.length,
                             " arcs, round cycles; add disambiguation symbols");
    }
    const State next = next_state(sets_.size(), task_);
    const State number =
        undecided_.find_or_add(hash_with(set.labels_hash, set.base), next,
                               [&](State known) { return are_alike(sets_[known], set); });
    if (number == next) sets_.push_back(set);
    return number;
  }

  const Graph graph_;
  std::optional<Semiring> pushing_;
  Writer& writer_;
  const Task& task_;
  Buffer<std::uint8_t> is_useful_;
  Buffer<Set> sets_;
  Buffer<Step> steps_;
  Buffer<Move> moves_;
  Buffer<Index> cursors_;
  Buffer<State> decided_;  ///< for each base, the number of its set of no arcs
  HashIndex undecided_;
};

}  // namespace

Made determinize_paths(const Fsa& a, std::optional<Semiring> pushing, const Task& task) {
  check_scores(a, task);
  Writer writer(task, 2);
  writer.column(0).push_back(0);
  for_graphs(a, [&](const Graph& graph) {
    PathDeterminizer(graph, pushing, writer, task).run();
    writer.end_automaton_and_aim();
  });
  return std::move(writer).finish(a.is_batch());
}

}  // namespace pathsum::detail::k2
