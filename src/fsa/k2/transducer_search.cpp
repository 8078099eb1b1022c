#include "fsa/k2/transducer_search.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace pathsum::detail::k2 {
namespace {

using Key = TransducerStream::Key;
using Survivor = TransducerStream::Survivor;
using Link = TransducerStream::Link;

/// Calls `visit(context)` once for each distinct one.
template <class Visit>
void for_contexts(const std::vector<Survivor>& survivors, Visit visit) {
  for (std::size_t at = 0; at < survivors.size(); ++at) {
    const std::int64_t context = survivors[at].key.context;
    if (at == 0 || context != survivors[at - 1].key.context) visit(context);
  }
}

std::int64_t count_contexts(const TransducerStream& stream) {
  std::int64_t count = 0;
  for_contexts(stream.survivors, [&](std::int64_t) { ++count; });
  return count;
}

/// One frame of one stream. It goes over the moves twice, to choose the survivors and then to link
/// them, which costs less than storing the thousands that are pruned.
class Step {
 public:
  Step(const TransducerStream& stream, const Graph& graph, const float* log_probs,
       const TransducerLimits& limits, const Task& task)
      : sources_(stream.survivors),
        graph_(graph),
        log_probs_(log_probs),
        limits_(limits),
        task_(task) {
    for (std::int64_t label = 1; label < limits.history; ++label) kept_digits_ *= limits.classes;
    for (const Survivor& source : sources_) best_source_ = std::max(best_source_, source.score);
  }

  std::vector<Survivor> survivors() const {
    std::vector<Survivor> found;
    double cutoff = -kInfinity<double>;
    const std::int64_t room = 2 * limits_.most_states + 64;
    for_moves([&](double score, Label) { return score >= cutoff; },
              [&](const Survivor& reached, const Link&) {
                found.push_back(reached);
                cutoff = std::max(cutoff, reached.score - limits_.beam);
                if (std::ssize(found) >= room) cutoff = keep_best(found, cutoff);
              });
    keep_best(found, cutoff);

    std::vector<std::int64_t> contexts;  // the best, in order of value
    std::erase_if(found, [&](const Survivor& survivor) {
      const auto place = std::ranges::lower_bound(contexts, survivor.key.context);
      if (place != contexts.end() && *place == survivor.key.context) return false;
      if (std::ssize(contexts) == limits_.most_contexts) return true;
      contexts.insert(place, survivor.key.context);
      return false;
    });
    std::ranges::sort(found, {}, &Survivor::key);
    return found;
  }

  std::vector<Link> links_to(const std::vector<Survivor>& survivors) const {
    std::vector<char> ends_a_context(limits_.classes);
    for (const Survivor& each : survivors) ends_a_context[each.key.context % limits_.classes] = 1;
    std::vector<Link> links;
    for_moves([&](double, Label label) { return label <= kZero || ends_a_context[label] != 0; },
              [&](const Survivor& reached, Link link) {
                const auto place =
                    std::ranges::lower_bound(survivors, reached.key, {}, &Survivor::key);
                if (place == survivors.end() || place->key != reached.key) return;
                link.destination = static_cast<Index>(place - survivors.begin());
                links.push_back(link);
              });
    links.shrink_to_fit();
    return links;
  }

 private:
  /// Calls `visit(reached, link)` for each move that `may_matter(score, label)`. A move without a
  /// token takes the blank's score. As in k2, there is a first beam here, about the best source: a
  /// blank always passes it, and a final arc is judged without the blank's score.
  template <class MayMatter, class Visit>
  void for_moves(MayMatter may_matter, Visit visit) const {
    const double least = best_source_ - limits_.beam;
    Index context = -1;
    for (Index at = 0; at < std::ssize(sources_); ++at) {
      const auto [key, so_far] = sources_[at];
      if (at == 0 || key.context != sources_[at - 1].key.context) ++context;
      if (key.state >= graph_.final_state()) continue;
      const float* row = log_probs_ + context * limits_.classes;
      const std::int64_t shifted = key.context % kept_digits_ * limits_.classes;
      const auto move = [&, key = key, so_far = so_far](std::int64_t arc, State destination,
                                                        Label label, float graph_score) {
        const float score = graph_score + row[std::max(label, kZero)];
        const double total = so_far + score;
        if (!may_matter(total, label) || score == kImpossible) return;
        if (label != kZero && (label == kFinal ? so_far + graph_score : total) < least) return;
        visit(Survivor{{label > kZero ? shifted + label : key.context, destination}, total},
              Link{at, kNoIndex, static_cast<Index>(arc), context, label, score});
      };
      move(kNoIndex, key.state, kZero, 0);
      const std::int64_t end = graph_.end(key.state);
      for (std::int64_t arc = graph_.begin(key.state); arc < end; ++arc) {
        const Arc& step = graph_.arcs[arc];
        if (step.label >= limits_.classes || !(step.score < kInfinity<float>)) fail_at(arc);
        move(arc, step.destination, step.label, step.score);
      }
      task_.advance(2 * (end - graph_.begin(key.state)) + 10);
    }
  }

  [[noreturn]] void fail_at(std::int64_t arc) const {
    task_.fail("arc ", arc, " of a decoding graph has label ", graph_.arcs[arc].label,
               " and score ", graph_.arcs[arc].score, ", but labels must be below vocab_size, ",
               limits_.classes, ", and scores neither NaN nor +inf");
  }

  /// Leaves the best of each key, as many as may survive, the best first. Returns the new cutoff.
  double keep_best(std::vector<Survivor>& found, double cutoff) const {
    std::erase_if(found, [&](const Survivor& each) { return each.score < cutoff; });
    std::ranges::sort(found, [](const Survivor& a, const Survivor& b) {
      return std::tie(a.key, b.score) < std::tie(b.key, a.score);
    });
    const auto same_key = [](const Survivor& a, const Survivor& b) { return a.key == b.key; };
    // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile libstdc++'s subrange
    found.erase(std::unique(found.begin(), found.end(), same_key), found.end());
    std::ranges::sort(found, [](const Survivor& a, const Survivor& b) {
      return std::tie(b.score, a.key) < std::tie(a.score, b.key);
    });
    if (std::ssize(found) < limits_.most_states) return cutoff;
    found.resize(limits_.most_states);
    return found.back().score;
  }

  const std::vector<Survivor>& sources_;
  Graph graph_;
  const float* log_probs_;
  TransducerLimits limits_;
  const Task& task_;
  std::int64_t kept_digits_ = 1;  ///< a context modulo this is what stays after a label
  double best_source_ = -kInfinity<double>;
};

void check_log_probs(TransducerStreams streams, std::span<const float> log_probs,
                     std::int64_t classes, const Task& task) {
  std::int64_t contexts = 0;
  for (const TransducerStream* stream : streams) contexts += count_contexts(*stream);
  if (std::ssize(log_probs) / classes != contexts) {
    task.fail("logprobs has ", std::ssize(log_probs) / classes, " rows, but get_contexts gives ",
              contexts);
  }
  const auto wrong =
      std::ranges::find_if(log_probs, [](float score) { return !(score < kInfinity<float>); });
  if (wrong == log_probs.end()) return;
  const std::int64_t at = wrong - log_probs.begin();
  task.fail("logprobs[", at / classes, "][", at % classes, "] is ", *wrong,
            ", but must be finite or -inf");
}

void write_lattice(std::span<const TransducerStream::Frame> frames, bool allows_partial,
                   Writer& writer) {
  const auto is_final = [](const Link& link) { return link.label == kFinal; };
  for (Index time = 0; time < std::ssize(frames); ++time) {
    const auto& [states, links] = frames[time];
    const bool is_last = time + 1 == std::ssize(frames);
    const bool all_end = is_last && allows_partial && std::ranges::none_of(links, is_final);
    const State next = writer.state() + states;
    auto link = links.begin();
    for (Index state = 0; state < states; ++state) {
      for (; link != links.end() && link->source == state; ++link) {
        if (!is_last) {
          writer.add(next + link->destination, std::max(link->label, kZero), link->score,
                     link->graph_arc);
        } else if (all_end || is_final(*link)) {
          writer.add(next, kFinal, 0, kNoIndex);
        } else {
          continue;
        }
        writer.column(1).push_back(is_last ? kNoIndex : time);
        writer.column(2).push_back(is_last ? kNoIndex : link->context);
      }
      writer.end_state();
    }
  }
  writer.end_automaton();
}

}  // namespace

Columns contexts_of(TransducerStreams streams, const TransducerLimits& limits, const Task& task) {
  Buffer<Index> splits = task.buffer<Index>("the contexts", 1);
  Buffer<Index> labels = task.buffer<Index>("the contexts");
  for (const TransducerStream* stream : streams) {
    for_contexts(stream->survivors, [&](std::int64_t context) {
      labels.resize(labels.size() + limits.history);
      for (std::int64_t back = 1; back <= limits.history; ++back, context /= limits.classes) {
        labels[labels.size() - back] = static_cast<Index>(context % limits.classes);
      }
    });
    splits.push_back(checked_index(labels.size() / limits.history, task));
  }
  return {Column::of(std::move(splits)), Column::of(std::move(labels))};
}

void advance(TransducerStreams streams, std::span<const Fsa> graphs,
             std::span<const float> log_probs, const TransducerLimits& limits, const Task& task) {
  check_log_probs(streams, log_probs, limits.classes, task);
  std::vector<std::vector<Survivor>> survivors;
  std::vector<TransducerStream::Frame> frames;
  const float* rows = log_probs.data();
  for (std::size_t at = 0; at < streams.size(); ++at) {
    const TransducerStream& stream = *streams[at];
    const Step step(stream, Graph::of(graphs[at].view(), 0), rows, limits, task);
    survivors.push_back(step.survivors());
    frames.push_back(
        {static_cast<Index>(stream.survivors.size()), step.links_to(survivors.back())});
    rows += count_contexts(stream) * limits.classes;
  }
  for (std::size_t at = 0; at < streams.size(); ++at) {
    streams[at]->frames.push_back(std::move(frames[at]));
    streams[at]->survivors = std::move(survivors[at]);
  }
}

Made lattices_of(TransducerStreams streams, std::span<const std::int64_t> frame_counts,
                 bool allows_partial, const Task& task) {
  Writer writer(task, 3);
  for (std::size_t at = 0; at < streams.size(); ++at) {
    const std::span frames(std::as_const(streams[at]->frames));
    if (frame_counts[at] < 0 || frame_counts[at] > std::ssize(frames)) {
      task.fail("num_frames[", at, "] is ", frame_counts[at], ", but that stream has had ",
                frames.size(), " frames");
    }
    write_lattice(frames.first(frame_counts[at]), allows_partial, writer);
  }
  return std::move(writer).finish(true);
}

}  // namespace pathsum::detail::k2
