// The dense intersection: it validates, and chooses the device.
#include <algorithm>

#include "core/gpu.h"
#include "fsa/dense/dense.h"
#include "fsa/operation.h"

namespace pathsum::detail::dense {
namespace {

void check_scores(const Call& call, const Problem& problem) {
  const Matrix& scores = problem.scores;
  call.check_view("the scores", scores);
  const bool is_row_major = (scores.shape[0] <= 1 || scores.strides[0] == scores.shape[1]) &&
                            (scores.shape[1] == 1 || scores.strides[1] == 1);
  if (scores.dtype != DType::float32 || scores.shape[1] == 0 || !is_row_major) {
    call.fail<TypeError>("the scores must be row-major float32, with a column for final arcs");
  }
  if (scores.device != problem.graphs.device()) {
    call.fail("the scores are on ", name_of(scores.device), ", but the graphs are on ",
              name_of(problem.graphs.device()));
  }
}

void check_segments(const Call& call, const Problem& problem) {
  for (const Segment& segment : problem.segments) {
    const std::int64_t at = &segment - problem.segments.data();
    if (segment.graph < 0 || segment.graph >= problem.graphs.size()) {
      call.fail("segment ", at, " names graph ", segment.graph, " of ", problem.graphs.size());
    }
    if (segment.first_row < 0 || segment.frames < 0 ||
        segment.frames >= problem.scores.shape[0] - segment.first_row) {
      call.fail("segment ", at, " lies outside the ", problem.scores.shape[0], " rows of scores");
    }
    // On a GPU only the whole batch's size is known here, so resuming takes a single graph.
    const std::int64_t states = problem.graphs.size() == 1 ? problem.graphs.num_states() : 1;
    State earlier = kNoState;
    for (const auto [state, score] : segment.starts) {
      if (state <= earlier || state >= std::max<std::int64_t>(states, 1) || !(score <= 0)) {
        call.fail("segment ", at, " cannot start from state ", state, " with score ", score);
      }
      earlier = state;
    }
  }
}

}  // namespace

Fsa intersect(const Problem& problem, ArcMaps& maps, std::vector<float>& beams,
              const Context& context) {
  const Call call("intersect_dense", context);
  check_scores(call, problem);
  check_segments(call, problem);
  if (!(problem.pruning.search_beam > 0 && problem.pruning.output_beam > 0)) {
    call.fail("the search beam is ", problem.pruning.search_beam, " and the output beam ",
              problem.pruning.output_beam, ", but both must be above 0");
  }
  maps.resize(2);
  beams.resize(problem.segments.size());
  const Device device = problem.scores.device;
  if (!device.is_cuda()) return intersect_cpu(call, problem, maps, beams);
  if (const std::optional<Fsa> made = intersect_cuda(call, problem, maps, beams)) return *made;

  std::vector<float> scores(problem.scores.size());
  gpu::copy_and_wait(scores.data(), problem.scores.data, scores.size() * sizeof(float), device,
                     context.stream);
  const Fsa graphs = problem.graphs.to(Device::cpu(), context);
  const Problem on_host{
      graphs, {scores.data(), problem.scores.shape}, problem.segments, problem.pruning};
  return intersect_cpu(call, on_host, maps, beams).to(device, context);
}

}  // namespace pathsum::detail::dense
