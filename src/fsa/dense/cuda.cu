// The dense intersection on a GPU: finding room for the search, and making lattices of its arcs.
#include <algorithm>
#include <bit>

#include "fsa/cuda/part.cuh"
#include "fsa/dense/search.cuh"

namespace pathsum::detail::gpu::automata {
namespace {

using dense::Problem;
using dense::Segment;

constexpr const char* kLattice = "the lattice";
/// Low enough that a thread's place, a block past the last token, is still an Index.
constexpr std::int64_t kMostTokens = kMostIndices / 2 - kMostDenseThreads;
constexpr std::int64_t kBytesPerToken = 16;

/// How many tokens a segment has room for, in all and in one layer. They start as a guess.
struct Room {
  std::int64_t tokens;
  std::int64_t width;
  std::int64_t states;

  static Room guess(const Segment& segment, std::int64_t states, std::int64_t max_active) {
    const std::int64_t active = std::min(states, max_active);
    const std::int64_t width = std::min(states, 4 * active) + std::ssize(segment.starts);
    const std::int64_t each = active == states ? states : active / 4 + 64;
    return {std::min(width + each * (segment.frames + 1), kMostTokens),
            std::min(width, kMostTokens), states};
  }

  void grow(const Segment& segment, const DenseOutcome& outcome) {
    if (outcome.status == DenseOutcome::too_wide)
      width = std::min({4 * width, states, kMostTokens});
    if (outcome.status != DenseOutcome::too_long) return;
    const std::int64_t factor =
        std::min<std::int64_t>(2 * (segment.frames + 1) / (outcome.reached + 1), 8);
    tokens = std::min({factor * tokens, (segment.frames + 2) * states, kMostTokens});
  }
};

/// One try at the search of some segments.
class Attempt {
 public:
  Attempt(Job& job, const Problem& problem, std::span<const Segment> segments,
          std::span<const Room> rooms)
      : job_(job), scratch_(job, dense::kTokens) {
    std::vector<dense::Start> starts;
    std::int64_t tokens = 0;
    std::int64_t slots = 0;
    std::int64_t widest = 0;
    for (std::size_t at = 0; at < segments.size(); ++at) {
      const Segment& segment = segments[at];
      const Index frames = job.checked_count(segment.frames, "frames");
      members_.push_back({segment.graph, segment.first_row, std::ssize(starts), tokens, slots,
                          layers_, frames, static_cast<Index>(segment.starts.size()),
                          static_cast<Index>(rooms[at].tokens), static_cast<Index>(rooms[at].width),
                          segment.beam});
      starts.insert(starts.end(), segment.starts.begin(), segment.starts.end());
      tokens += rooms[at].tokens;
      slots += members_.back().slots();
      layers_ = job.checked_count(layers_ + members_.back().layers(), "frames");
      widest = std::max(widest, rooms[at].width);
    }
    threads_ = widest <= 64 ? 64 : kMostDenseThreads;
    const FsaView& graphs = problem.graphs.view();
    all_ = {graphs.arcs.data(),
            graphs.state_offsets.data(),
            graphs.arc_offsets.data(),
            static_cast<const float*>(problem.scores.data),
            problem.scores.shape[1],
            problem.pruning,
            scratch_.copy_of<DenseMember>(members_),
            scratch_.copy_of<dense::Start>(starts),
            scratch_.take<DenseArrays::Layer>(layers_),
            scratch_.take<State>(tokens),
            scratch_.take<float>(tokens),
            scratch_.take<int>(tokens),
            scratch_.take<unsigned>(tokens),
            scratch_.zeros<Index>(slots),
            scratch_.zeros<unsigned>(slots)};
    auto* outcomes = scratch_.take<DenseOutcome>(std::ssize(members_));
    job.queue().launch(std::ssize(members_), threads_, DenseSearch{all_, outcomes});
    outcomes_ = job.read(outcomes, std::ssize(members_));
    outcomes_on_gpu_ = outcomes;
  }

  std::span<const DenseOutcome> outcomes() const { return outcomes_; }

  /// Once every search is done.
  Result lattices(const Kind& kind) {
    const auto members = static_cast<Index>(members_.size());
    std::vector<Index> link_starts{0};
    std::vector<Index> filled_before{0};
    for (const DenseOutcome& outcome : outcomes_) {
      link_starts.push_back(job_.checked_count(link_starts.back() + outcome.links, "arcs"));
      filled_before.push_back(filled_before.back() + (outcome.links > 0 ? 1 : 0));
    }
    const Index count = link_starts.back();
    Scratch scratch(job_, kLattice);
    const DenseLinks links{scratch.copy_of<Index>(link_starts), scratch.take<std::uint64_t>(count),
                           scratch.take<Index>(count)};
    job_.queue().launch(members, threads_, DenseListing{all_, outcomes_on_gpu_, links});
    job_.sort(links.keys, links.tokens, count,
              32 + static_cast<int>(std::bit_width(static_cast<unsigned>(layers_))));

    // A state's arcs now lie together. Each lattice also has a last state, with none.
    auto* sources_before = scratch.take<Index>(count + 1);
    job_.each(count + 1, [=] __device__(Index at) {
      const bool is_first =
          at < count && (at == 0 || links.keys[at] >> 32 != links.keys[at - 1] >> 32 ||
                         links.tokens[at] != links.tokens[at - 1]);
      sources_before[at] = is_first ? 1 : 0;
    });
    job_.sum_before(sources_before, count + 1);
    const std::int64_t states =
        std::int64_t{job_.read(sources_before + count)} + filled_before.back();
    const auto* lasts_before = scratch.copy_of<Index>(filled_before);
    Result result(job_, kind, members, states, count);
    const Arrays to = result.arrays();
    job_.each(members + 1, [=] __device__(Index member) {
      const Index first = links.starts[member];
      const std::int64_t start = std::int64_t{sources_before[first]} + lasts_before[member];
      to.state_offsets[member] = start;
      if (member > 0 && first > links.starts[member - 1]) to.arc_offsets[start - 1] = first;
      if (member == members) to.arc_offsets[start] = first;
    });
    job_.each(count, Writer{all_, outcomes_on_gpu_, links, sources_before, members, to});
    return result;
  }

  /// Writes one arc of the lattices.
  struct Writer {
    DenseArrays all;
    const DenseOutcome* outcomes;
    DenseLinks links;
    const Index* sources_before;
    Index members;
    Arrays to;

    PATHSUM_DEVICE void operator()(Index at) const {
      const Index owner = row_holding(links.starts, members, at);
      const DenseMember& member = all.members[owner];
      const auto number_of = [&](Index link) {
        return sources_before[link] - sources_before[links.starts[owner]];
      };
      const State source = number_of(at + 1) - 1;
      if (number_of(at) == source) to.arc_offsets[to.state_offsets[owner] + source] = at;

      const auto layer = static_cast<Index>(links.keys[at] >> 32);
      const auto item = static_cast<std::int64_t>(links.keys[at] & 0xffffffff);
      const Index frame = layer - member.first_layer;
      const Index ends_by_state =
          outcomes[owner].last_layer == member.frames ? member.frames : kNone;
      Index onward = links.starts[owner + 1];
      if (frame == ends_by_state) {
        const float lag =
            all.layers[layer].best - all.scores[member.first_token + links.tokens[at]];
        const float score = all.pruning.ending == dense::Ending::open ? lag : 0;
        to.write(at, {source, number_of(onward), kFinal, score}, 0, ~item,
                 member.first_row + frame);
        return;
      }
      const std::int64_t* offsets = all.offsets_of(member);
      const Arc arc = all.arcs[offsets[0] + item];
      if (frame < member.frames) {
        const std::uint64_t wanted = DenseLinks::key_of(
            layer + 1,
            frame + 1 == ends_by_state ? arc.destination : offsets[arc.destination] - offsets[0]);
        onward =
            at + count_leading(onward - at, [&](Index on) { return links.keys[at + on] < wanted; });
      }
      const float score = arc.score + all.row(member, frame)[arc.label + 1];
      to.write(at, {source, number_of(onward), arc.label, score}, 0, offsets[0] + item,
               member.first_row + frame);
    }
  };

 private:
  Job& job_;
  Scratch scratch_;
  std::vector<DenseMember> members_;
  Index layers_ = 0;
  int threads_;
  DenseArrays all_;
  std::vector<DenseOutcome> outcomes_;
  const DenseOutcome* outcomes_on_gpu_;
};

/// The rooms keep what they grow to, for the halves of a part that turns out not to fit.
Result lattices_of(Job& job, const Problem& problem, std::span<const Segment> segments,
                   std::span<Room> rooms, std::span<float> beams, const Kind& kind) {
  std::int64_t outgrown = -1;
  while (true) {
    if (segments.size() == 1) {  // it makes do with half of the budget, and the lattice the rest
      const std::int64_t affordable = job.available_bytes() / 2 / kBytesPerToken;
      rooms[0].tokens = std::min(rooms[0].tokens, affordable);
      rooms[0].width = std::min(rooms[0].width, rooms[0].tokens);
      if (rooms[0].tokens <= std::max(outgrown, std::ssize(segments[0].starts) - 1)) {
        job.call().fail<DoesNotFit>(dense::kTokens, " outgrew memory_limit, which is ",
                                    job.call().context().memory_limit,
                                    " bytes; raise memory_limit, or narrow the search");
      }
    }
    Attempt attempt(job, problem, segments, rooms);
    bool is_done = true;
    for (std::size_t at = 0; at < segments.size(); ++at) {
      const DenseOutcome& outcome = attempt.outcomes()[at];
      if (outcome.status == DenseOutcome::needs_host) throw NeedsHost{};
      if (outcome.status == DenseOutcome::too_long) {
        if (rooms[at].tokens == kMostTokens) {
          job.call().fail<LimitError>("a search on a GPU can keep at most ", kMostTokens,
                                      " states; narrow it, or work on the CPU");
        }
        outgrown = rooms[at].tokens;
      }
      rooms[at].grow(segments[at], outcome);
      beams[at] = outcome.beam;
      is_done = is_done && outcome.status == DenseOutcome::done;
    }
    if (is_done) return attempt.lattices(kind);
    job.check_for_stop();
  }
}

Fsa intersect(const Call& call, const Problem& problem, ArcMaps& maps, std::span<float> beams) {
  const FsaView& graphs = problem.graphs.view();
  Job job(call, problem.graphs.device());
  const std::vector<Bound> bounds = read_bounds(job, graphs, all_of(graphs));
  std::vector<Room> rooms;
  for (const Segment& segment : problem.segments) {
    const Bound* own = &bounds[segment.graph];
    job.checked_count(own[1].arc - own[0].arc, "arcs in one graph");
    rooms.push_back(Room::guess(segment, own[1].state - own[0].state, problem.pruning.max_active));
  }
  const Kind whole{.is_batch = true, .epsilon = graphs.epsilon, .maps = 2};
  return make_in_parts(job, std::ssize(rooms), whole, &maps, [&](Range range, const Kind& kind) {
    const auto part = [&](auto items) { return items.subspan(range.first, range.size()); };
    return lattices_of(job, problem, part(problem.segments), part(std::span(rooms)), part(beams),
                       kind);
  });
}

}  // namespace
}  // namespace pathsum::detail::gpu::automata

namespace pathsum::detail::dense {

std::optional<Fsa> intersect_cuda(const Call& call, const Problem& problem, ArcMaps& maps,
                                  std::span<float> beams) {
  return gpu::automata::unless_host_is_needed(
      [&] { return gpu::automata::intersect(call, problem, maps, beams); });
}

}  // namespace pathsum::detail::dense
