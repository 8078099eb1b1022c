// The transducer on a GPU: fits the batch to the memory limit, and queues the kernels. It never
// waits, and has no atomics.
#include <algorithm>
#include <vector>

#include "core/cuda/staging.cuh"
#include "core/workspace.h"
#include "loss/transducer/backends.h"
#include "loss/transducer/cuda/rows.cuh"
#include "loss/transducer/cuda/sum.cuh"

namespace pathsum::detail::transducer {
namespace {

/// A larger batch is summed in groups whatever the limit, since the model wants the memory more.
constexpr std::int64_t kLargestTrellis = std::int64_t{512} << 20;

/// Points the problem at where `staging` will put those of its arguments that are on the host.
void stage(Problem& problem, gpu::Staging& staging) {
  Grid& grid = problem.grid;
  for (Vector* ends : {&grid.frame_ends, &grid.label_ends}) {
    if (ends->device.is_cuda()) continue;
    std::vector<std::int32_t> values(grid.batch);
    for (std::int64_t at = 0; at < grid.batch; ++at) {
      values[at] = static_cast<std::int32_t>(load_integer(*ends, at));
    }
    staging.add_integers(*ends, values);
  }
  for (Matrix* matrix : {&grid.origins, &grid.starts, &problem.ids}) {
    if (matrix->data != nullptr && !matrix->device.is_cuda()) staging.add_integers(*matrix);
  }
}

/// Returns the bytes used. Staged arguments come first.
std::int64_t divide(void* workspace, std::int64_t staged_bytes, std::int64_t members,
                    Trellis& trellis) {
  Arena arena(workspace);
  arena.take<std::byte>(staged_bytes);
  const std::int64_t nodes = members * trellis.nodes();
  trellis.weights = {arena.take<Weight>(nodes), arena.take<Weight>(nodes)};
  trellis.alphas = arena.take<Weight>(nodes);
  trellis.betas = arena.take<Weight>(trellis.problem.needs_shares ? nodes : 0);
  trellis.statuses = arena.take<Status>(members);
  return arena.used();
}

template <class Real>
void sum_group(const gpu::Queue& queue, const Trellis& trellis, std::int64_t members) {
  constexpr int kThreads = Trellis::kMaxThreads;
  // Strips of equal width, so that the last is not nearly empty.
  const auto sweep_threads = static_cast<int>(
      round_up(ceil_div(trellis.width(), ceil_div(trellis.width(), kThreads)), gpu::kWarp));
  const Sweep sweep{trellis};
  queue.launch(members * Trellis::blocks_for(trellis.nodes()), kThreads, Weigh<Real>{trellis});
  queue.launch(members * sweep.directions(), sweep_threads, sweep);
  if (!trellis.problem.needs_shares) return;
  queue.launch(members * Trellis::blocks_for(trellis.rows()), kThreads, Deliver<Real>{trellis});
}

}  // namespace

void forward_cuda(const Call& call, const Problem& problem, std::int64_t held_bytes) {
  const Device device = problem.losses.device;
  const std::int64_t batch = problem.grid.batch;
  Trellis trellis{};
  trellis.problem = problem;
  gpu::Staging staging(device);
  stage(trellis.problem, staging);

  const auto bytes = [&](std::int64_t members) {
    return divide(nullptr, staging.bytes(), members, trellis);
  };
  const std::int64_t others = held_bytes + Workspace::kOverhead;
  require_memory(call, problem.grid, bytes(1) + others);
  const std::int64_t limit = std::min(call.context().memory_limit - others, kLargestTrellis);
  std::int64_t group = std::min(batch, std::max<std::int64_t>(limit / trellis.nodes(), 1));
  while (group > 1 && bytes(group) > limit) group = ceil_div(group, 2);

  const gpu::Queue queue(device, call.context().stream);
  const Workspace workspace(call, bytes(group), device);
  staging.send(queue, workspace.data());
  divide(workspace.data(), staging.bytes(), group, trellis);
  if (problem.has_tape()) {
    const RowLaunch rows{problem.joiner.scores.shape};
    visit_floating(problem.joiner.scores.dtype, [&]<class Element>(Element) {
      queue.launch(rows.blocks(), RowLaunch::kMaxThreads,
                   FillCells<Element>{rows, trellis.problem});
    });
  }
  for (; trellis.first_utterance < batch; trellis.first_utterance += group) {
    const std::int64_t members = std::min(group, batch - trellis.first_utterance);
    problem.losses.dtype == DType::float32 ? sum_group<float>(queue, trellis, members)
                                           : sum_group<double>(queue, trellis, members);
  }
}

void backward_cuda(const Call& call, const Backward& backward) {
  const gpu::Queue queue(backward.gradient.device, call.context().stream);
  const RowLaunch rows{backward.gradient.shape};
  visit_floating(backward.gradient.dtype, [&]<class Element>(Element) {
    queue.launch(rows.blocks(), RowLaunch::kMaxThreads, WriteGradient<Element>{rows, backward});
  });
}

}  // namespace pathsum::detail::transducer
