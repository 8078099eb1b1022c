#include "fsa/minimize.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/hash_index.h"
#include "fsa/advance_outputs.h"
#include "fsa/connect.h"
#include "fsa/label_order.h"
#include "fsa/operation.h"
#include "fsa/refinement.h"
#include "fsa/score_resolution.h"
#include "fsa/semiring.h"
#include "fsa/sorting.h"
#include "pathsum/optimize.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kWhat = "the classes of states";

/// What a pass over the arcs will soon need.
State destination_beyond(const Graph& graph, std::int64_t arc) {
  return graph.arcs[std::min(arc + 48, graph.num_arcs - 1)].destination;
}

/// Numbers the kinds of arc. A score joins an earlier one that is within kScoreResolution, which
/// unlike rounding has no fixed boundaries for nearly equal scores to straddle.
class Alphabet {
 public:
  struct Letter {
    Label label;
    Label output;
    double score;
  };

  explicit Alphabet(const Task& task)
      : letters_(task.buffer<Letter>(kWhat)), index_(task.budget(), kWhat) {}

  std::int32_t size() const { return static_cast<std::int32_t>(letters_.size()); }

  void prefetch(const Letter& letter) const { index_.prefetch(hash_of(letter, 0)); }

  std::int32_t id_of(const Letter& letter) {
    const auto matches = [&](std::int32_t id) {
      return letters_[id].label == letter.label && letters_[id].output == letter.output &&
             std::abs(letters_[id].score - letter.score) <= kScoreResolution;
    };
    const std::uint64_t hash = hash_of(letter, 0);
    for (const double offset : {-kScoreResolution, kScoreResolution}) {
      const std::uint64_t neighbour = hash_of(letter, offset);
      if (neighbour == hash) continue;
      if (const std::int32_t id = index_.find(hash, matches); id != HashIndex::kAbsent) return id;
      if (const std::int32_t id = index_.find(neighbour, matches); id != HashIndex::kAbsent) {
        return id;
      }
    }
    const std::int32_t id = index_.find_or_add(hash, size(), matches);
    if (id == size()) letters_.push_back(letter);
    return id;
  }

 private:
  static std::uint64_t hash_of(const Letter& letter, double offset) {
    return hash_with(hash_with(hash_with(0, letter.label), letter.output),
                     score_cell(letter.score + offset, 16 * kScoreResolution));
  }

  Buffer<Letter> letters_;
  HashIndex index_;
};

Numbering letters_of(const Graph& graph, const Buffer<Completion>& completions, const Task& task) {
  const auto letter_of = [&](std::int64_t index) -> Alphabet::Letter {
    const Arc& arc = graph.arcs[index];
    return {arc.label, graph.output(index),
            arc.score + (completions[arc.destination].score - completions[arc.source].score)};
  };
  constexpr std::int64_t kAhead = 12;
  Alphabet alphabet(task);
  auto ids = task.buffer<std::int32_t>(kWhat, graph.num_arcs);
  for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
    prefetch(&completions[destination_beyond(graph, arc)]);
    if (arc + kAhead < graph.num_arcs) alphabet.prefetch(letter_of(arc + kAhead));
    ids[arc] = alphabet.id_of(letter_of(arc));
    task.advance(30);
  }
  return {std::move(ids), alphabet.size()};
}

/// For each state, a hash of what lies within a few arcs, which equivalent states share.
Buffer<std::uint32_t> future_hashes(const Graph& graph, const Buffer<Completion>& completions,
                                    const Numbering& letters, const Task& task) {
  constexpr int kRounds = 6;
  auto hashes = task.buffer<std::uint32_t>(kWhat, graph.num_states);
  auto previous = task.buffer<std::uint32_t>(kWhat, graph.num_states);
  std::ranges::transform(completions, hashes.begin(), &Completion::length);
  for (int round = 0; round < kRounds; ++round) {
    std::ranges::copy(hashes, previous.begin());
    for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
      const Arc& arc = graph.arcs[index];
      prefetch(&previous[destination_beyond(graph, index)]);
      const std::uint64_t next = std::uint64_t{previous[arc.destination]} << 32;
      hashes[arc.source] +=
          static_cast<std::uint32_t>(hash_with(hash_with(next, letters.of[index]), 0));
    }
    task.advance(4 * graph.num_arcs);
  }
  return hashes;
}

/// A head start that leaves the refinement, with its scattered reads, little to do.
Numbering coarse_classes(const Buffer<std::uint32_t>& hashes, const Task& task) {
  constexpr std::int64_t kAhead = 16;
  Numbering classes{task.buffer<std::int32_t>(kWhat, hashes.size())};
  HashIndex index(task.budget(), kWhat);
  index.reserve(hashes.size());
  for (State state = 0; state < hashes.size(); ++state) {
    if (state + kAhead < hashes.size()) index.prefetch(hashes[state + kAhead]);
    classes.of[state] =
        index.find_or_add(hashes[state], classes.count, [](std::int32_t) { return true; });
    if (classes.of[state] == classes.count) ++classes.count;
    task.advance(20);
  }
  return classes;
}

/// Where a state goes in the result, and what the arcs into it gain for going there.
struct Image {
  State state;
  double gain;
};

/// The automaton whose states are the classes, in the order of their first members.
class Quotient {
 public:
  Quotient(const Graph& graph, const Buffer<Completion>& completions, const Numbering& classes,
           const Task& task)
      : graph_(graph),
        task_(task),
        models_(task.buffer<State>(kWhat)),
        images_(task.buffer<Image>(kWhat, graph.num_states)) {
    auto ids = task.buffer<State>(kWhat, classes.count, kNoState);
    for (State state = 0; state < graph.num_states; ++state) {
      State& id = ids[classes.of[state]];
      if (id == kNoState) {
        id = static_cast<State>(models_.size());
        models_.push_back(state);
      }
      // The start has no arc to put a gain on. Elsewhere, the best model keeps very low scores off
      // the paths that had none.
      if (id > 0 && completions[state].score > completions[models_[id]].score) models_[id] = state;
      images_[state].state = id;
      task.advance(20);
    }
    for (State state = 0; state < graph.num_states; ++state) {
      Image& image = images_[state];
      image.gain = completions[state].score - completions[models_[image.state]].score;
      task.advance(10);
    }
  }

  Draft draft(Semiring semiring, Tracing tracing) const {
    Draft result(task_, graph_.is_transducer, graph_.epsilon);
    auto arcs = task_.buffer<ScoredKey>(kWhat);
    for (State source = 0; source < models_.size(); ++source) {
      arcs.clear();
      const State model = models_[source];
      for (std::int64_t index = graph_.begin(model); index < graph_.end(model); ++index) {
        const Arc& arc = graph_.arcs[index];
        prefetch(&images_[destination_beyond(graph_, index)]);
        arcs.push_back({key_of(index), arc.score + images_[arc.destination].gain});
      }
      stoppable_sort(arcs, task_, {}, &ScoredKey::key);
      for (std::int64_t at = 0; at < arcs.size();) {
        const Key key = arcs[at].key;
        double score = arcs[at++].score;
        while (at < arcs.size() && arcs[at].key == key)
          score = plus(semiring, score, arcs[at++].score);
        result.add({source, key.destination, key.label, static_cast<float>(score)}, key.output);
      }
      task_.advance(10 + 20 * arcs.size());
    }
    result.finish(models_.size() - 1, task_);
    if (tracing != Tracing::none) result.origins = origins_in(result.graph());
    return result;
  }

 private:
  struct Key {
    std::uint32_t rank;  ///< first, so that arcs come out in the order of `arc_sort`
    State destination;
    Label output;
    Label label;

    static Key of(const Graph& graph, std::int64_t arc, State destination) {
      const Label label = graph.arcs[arc].label;
      return {rank_of(label, graph.epsilon), destination, graph.output(arc), label};
    }
    auto operator<=>(const Key&) const = default;
  };
  struct ScoredKey {
    Key key;
    double score;
  };

  Key key_of(std::int64_t arc) const {
    return Key::of(graph_, arc, images_[graph_.arcs[arc].destination].state);
  }

  Origins origins_in(const Graph& result) const {
    const auto image_of = [&](std::int64_t arc) {
      const std::span<const Arc> arcs = result.arcs_of(images_[graph_.arcs[arc].source].state);
      const auto found = std::ranges::lower_bound(arcs, key_of(arc), {}, [&](const Arc& made) {
        return Key::of(result, &made - result.arcs, made.destination);
      });
      task_.advance(50);
      return &*found - result.arcs;
    };
    auto starts = task_.buffer<std::int64_t>("the arc map", result.num_arcs + 1);
    for (std::int64_t arc = 0; arc < graph_.num_arcs; ++arc) ++starts[image_of(arc)];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    auto arcs = task_.buffer<std::int64_t>("the arc map", graph_.num_arcs);
    for (std::int64_t arc = graph_.num_arcs - 1; arc >= 0; --arc)
      arcs[--starts[image_of(arc)]] = arc;
    Origins origins(task_, Tracing::many);
    for (std::int64_t arc = 0; arc < result.num_arcs; ++arc) {
      origins.add_all({arcs.data() + starts[arc], arcs.data() + starts[arc + 1]});
    }
    return origins;
  }

  const Graph& graph_;
  const Task& task_;
  Buffer<State> models_;  ///< for each class, the member whose arcs it takes
  Buffer<Image> images_;
};

/// Merges the equivalent states of a trim graph, leaving its outputs where they are.
class Merger {
 public:
  Merger(const Graph& graph, const Task& task)
      : graph_(graph), task_(task), incoming_(graph, task), completions_(graph, incoming_, task) {}

  std::optional<Draft> with_outputs_advanced(Tracing tracing) const {
    if (!graph_.is_transducer) return {};
    return advance_outputs(graph_, incoming_, completions_, task_, std::min(tracing, Tracing::one));
  }

  Draft merged(Semiring semiring, Tracing tracing) && {
    completions_.order = {};
    Numbering letters = letters_of(graph_, completions_.of_state, task_);
    Numbering coarse =
        coarse_classes(future_hashes(graph_, completions_.of_state, letters, task_), task_);
    const Numbering classes = refined_classes(std::move(coarse), incoming_, letters, task_);
    letters = {};
    incoming_.entries = {};
    const Quotient quotient(graph_, completions_.of_state, classes, task_);
    completions_.of_state = {};
    return quotient.draft(semiring, tracing);
  }

 private:
  const Graph graph_;
  const Task& task_;
  Incoming incoming_;
  Completions completions_;
};

Draft minimize_trim(const Graph& graph, Semiring semiring, const Task& task, Tracing tracing) {
  std::optional<Draft> advanced;
  {
    Merger merger(graph, task);
    advanced = merger.with_outputs_advanced(tracing);
    if (!advanced) return std::move(merger).merged(semiring, tracing);
  }
  Draft result = Merger(advanced->graph(), task).merged(semiring, tracing);
  result.origins = result.origins.through(advanced->origins, task);
  // A state that paths reach with different outputs in hand is split, which may cost more than
  // moving the outputs gains.
  if (advanced->graph().num_states == graph.num_states) return result;
  advanced.reset();
  Draft unmoved = Merger(graph, task).merged(semiring, tracing);
  return std::move(unmoved.offsets.size() <= result.offsets.size() ? unmoved : result);
}

}  // namespace

Draft minimize(const Graph& graph, Semiring semiring, const Task& task, Tracing tracing) {
  const Trimmed trimmed(graph, task, tracing);
  if (trimmed.graph().is_empty()) return {task, graph.is_transducer, graph.epsilon, tracing};
  Draft result = minimize_trim(trimmed.graph(), semiring, task, tracing);
  trimmed.trace_back(result.origins, task);
  return result;
}

}  // namespace detail

Fsa minimize(const Fsa& a, const SemiringOptions& options, const Context& context) {
  using namespace detail;
  return transform(Call("minimize", context), a, Form::of(a, Tracing::many), options.arc_maps,
                   [&](const Graph& graph, const Task& task, Tracing tracing) {
                     return minimize(graph, options.semiring, task, tracing);
                   });
}

}  // namespace pathsum
