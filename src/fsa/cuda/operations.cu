// The functions of fsa/gpu.h. Their kernels are in this folder's headers, which compile as one.
#include "fsa/cuda/compose.cuh"
#include "fsa/cuda/paths.cuh"
#include "fsa/cuda/sorting.cuh"
#include "fsa/gpu.h"

namespace pathsum::detail::gpu::automata {
namespace {

constexpr const char* kOperand = "the numbers of the states and arcs";

using Algorithm = std::function<Result(Job&, const Part&, const Kind&)>;

std::optional<Fsa> transform(const Call& call, const Fsa& a, ArcMaps* arc_maps,
                             const Algorithm& algorithm) {
  Job job(call, a.device());
  const auto make = [&](Range range, const Kind& kind) {
    Scratch scratch(job, kOperand);
    return algorithm(job, part_of(scratch, a.view(), range), kind);
  };
  return unless_host_is_needed(
      [&] { return make_in_parts(job, a.size(), Kind::of(a, arc_maps), arc_maps, make); });
}

}  // namespace

std::optional<Fsa> arc_sort(const Call& call, const Fsa& a, Side side, ArcMaps* arc_maps) {
  return transform(call, a, arc_maps, [&](Job& job, const Part& part, const Kind& kind) {
    return with_sorted_arcs(job, part, side, kind);
  });
}

std::optional<Fsa> connect(const Call& call, const Fsa& a, ArcMaps* arc_maps) {
  return transform(call, a, arc_maps, [](Job& job, const Part& part, const Kind& kind) {
    return connected(job, part, kind);
  });
}

std::optional<Fsa> top_sort(const Call& call, const Fsa& a, ArcMaps* arc_maps) {
  return transform(call, a, arc_maps, top_sorted);
}

std::optional<Fsa> prune(const Call& call, const Fsa& a, double beam, ArcMaps* arc_maps) {
  return transform(call, a, arc_maps, [&](Job& job, const Part& part, const Kind& kind) {
    return within_beam(job, part, beam, kind);
  });
}

std::optional<Fsa> best_path(const Call& call, const Fsa& a, ArcMaps* arc_maps) {
  return transform(call, a, arc_maps, best_chains);
}

std::optional<Fsa> compose(const Call& call, const Fsa& a, const Fsa& b, ArcMaps* arc_maps) {
  Job job(call, a.device());
  const Kind whole{.is_transducer = a.is_transducer() || b.is_transducer(),
                   .is_batch = a.is_batch() || b.is_batch(),
                   .epsilon = a.view().epsilon,
                   .maps = arc_maps == nullptr ? 0 : 2};
  const auto make = [&](Range range, const Kind& kind) {
    return composed(job, a.view(), b.view(), range, kind);
  };
  return unless_host_is_needed(
      [&] { return make_in_parts(job, paired_count(call, a, b), whole, arc_maps, make); });
}

std::optional<Fsa> with_scores(const Call& call, const Fsa& a, const Vector& scores) {
  Job job(call, a.device());
  Scratch scratch(job, "the arcs' scores");
  const Vector given = scratch.on_gpu(scores);
  const Flag has_bad_score(scratch);
  const Slice whole = Slice::of(job, a.view(), all_of(a.view()));
  const Result result = join(job, {&whole, 1}, Kind::of(a));
  Arc* arcs = result.arrays().arcs;
  job.each(a.num_arcs(), [=] __device__(std::int64_t arc) {
    const double score = load_score(given, arc);
    if (!fits_an_arc(score)) has_bad_score.raise();
    arcs[arc].score = static_cast<float>(score);
  });
  if (has_bad_score.is_raised(job)) return std::nullopt;
  return result.hand_over(job);
}

Fsa member(const Call& call, const Fsa& a, std::int64_t index) {
  Job job(call, a.device());
  const Slice slice = Slice::of(job, a.view(), {index, index + 1});
  Kind kind = Kind::of(a);
  kind.is_batch = false;
  return join(job, {&slice, 1}, kind).hand_over(job);
}

Fsa batch(const Call& call, std::span<const Fsa> members, bool is_transducer) {
  Job job(call, members.front().device());
  std::vector<Slice> slices;
  for (const Fsa& each : members)
    slices.push_back(Slice::of(job, each.view(), all_of(each.view())));
  return join(job, slices, {is_transducer, true, members.front().view().epsilon}).hand_over(job);
}

std::optional<std::vector<double>> total_score(const Call& call, const Fsa& a,
                                               const TotalScoreOptions& options) {
  Job job(call, a.device());
  Scratch given(job, "the arcs' scores");
  TotalScoreOptions moved = options;
  if (options.scores) moved.scores = given.on_gpu(*options.scores);
  return unless_host_is_needed([&] {
    std::vector<double> totals;
    for_parts(a.size(), [&](Range range) {
      Scratch scratch(job, kOperand);
      const std::vector<double> more = totals_of(job, part_of(scratch, a.view(), range), moved);
      totals.insert(totals.end(), more.begin(), more.end());
    });
    return totals;
  });
}

void store(const Call& call, std::span<const double> values, const MutableVector& array) {
  Job job(call, array.device);
  Scratch scratch(job, "the gradient");
  store_from_gpu(job, scratch.copy_of(values), std::ssize(values), array, 0);
  job.wait();
}

std::vector<std::int64_t> first_arcs(const Call& call, const Fsa& a) {
  Job job(call, a.device());
  std::vector<std::int64_t> firsts;
  for (const Bound& bound : read_bounds(job, a.view(), all_of(a.view()))) {
    firsts.push_back(bound.arc);
  }
  return firsts;
}

}  // namespace pathsum::detail::gpu::automata
