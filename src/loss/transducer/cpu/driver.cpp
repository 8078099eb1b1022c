// The transducer on the CPU. Threads share out the joiner's rows, and for the sum the utterances.
#include <algorithm>

#include "core/isa.h"
#include "core/parallel.h"
#include "core/strides.h"
#include "core/workspace.h"
#include "loss/transducer/backends.h"
#include "loss/transducer/cpu/kernels.h"

namespace pathsum::detail::transducer {
namespace {

/// Calls `run(first, last)` on runs of rows that together cover an array of this shape.
template <class Run>
void share_rows(const Call& call, const Dims<4>& shape, Run run) {
  const std::int64_t rows = shape[0] * shape[1] * shape[2];
  const std::int64_t work_of_row = 16 + shape[3] / 3;
  const double total_work = static_cast<double>(rows) * static_cast<double>(work_of_row);
  // Large enough that two threads seldom wait for the same huge page to be cleared.
  const std::int64_t rows_per_task = std::clamp<std::int64_t>(
      ceil_div(rows, std::int64_t{4} * call.threads()), 1, ceil_div(1 << 21, shape[3]));
  const std::int64_t tasks = ceil_div(rows, rows_per_task);
  parallel_for(call, useful_workers(call, tasks, total_work), tasks, total_work,
               [&](std::int64_t task, Worker& worker) {
                 const std::int64_t first = task * rows_per_task;
                 const std::int64_t last = std::min(rows, first + rows_per_task);
                 run(first, last);
                 worker.advance((last - first) * work_of_row);
               });
}

}  // namespace

void forward_cpu(const Call& call, const Problem& problem, std::int64_t held_bytes) {
  const Grid& grid = problem.grid;
  const auto& kernels = active_kernels<Kernels>();
  const std::int64_t share = kernels.bytes(grid);
  const std::int64_t others = held_bytes + Workspace::kOverhead;
  require_memory(call, grid, share + others);

  if (problem.has_tape()) {
    share_rows(call, problem.joiner.scores.shape, [&](std::int64_t first, std::int64_t last) {
      kernels.fill_cells(problem, first, last);
    });
  }

  const double total_work =
      static_cast<double>(grid.batch * kWorkOfNode) * static_cast<double>(grid.frames * grid.rows);
  const auto workers =
      static_cast<int>(std::min<std::int64_t>(useful_workers(call, grid.batch, total_work),
                                              (call.context().memory_limit - others) / share));
  const Workspace workspace(call, share * workers, Device::cpu());
  parallel_for(call, workers, grid.batch, total_work, [&](std::int64_t utterance, Worker& worker) {
    kernels.sum_paths(problem, utterance, workspace.data() + worker.index() * share, worker);
  });
}

void backward_cpu(const Call& call, const Backward& backward) {
  const Span span = span_of(backward.gradient);
  advise_huge_pages(static_cast<std::byte*>(backward.gradient.data) + span.begin,
                    span.end - span.begin);
  const auto& kernels = active_kernels<Kernels>();
  share_rows(call, backward.gradient.shape, [&](std::int64_t first, std::int64_t last) {
    kernels.write_gradient(backward, first, last);
  });
}

}  // namespace pathsum::detail::transducer
