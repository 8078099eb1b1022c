// CTC on a GPU: fits the batch to the memory limit, and queues the kernels. It never waits.
#include <algorithm>

#include "core/cuda/staging.cuh"
#include "core/workspace.h"
#include "loss/ctc/backends.h"
#include "loss/ctc/cuda/finish.cuh"
#include "loss/ctc/cuda/prepare.cuh"

namespace pathsum::detail::ctc {
namespace {

/// A larger trellis is checkpointed whatever the limit, since the model wants the memory more.
constexpr std::int64_t kLargestWholeTrellis = std::int64_t{512} << 20;

/// Enough utterances to fill any GPU, and few enough that their chunks are counted without
/// overflow.
constexpr std::int64_t kLargestGroup = 1 << 16;

/// Points the job at its arguments on the GPU, or at where `staging` will put them.
void describe_batch(const Batch& batch, Job& job, gpu::Staging& staging) {
  const auto describe = [&](const Counts& counts, Vector& view) {
    if (counts.on_host) staging.add_integers(view, *counts.on_host);
    if (counts.on_gpu) view = *counts.on_gpu;
  };
  describe(batch.frames, job.frame_counts);
  describe(batch.label_counts, job.label_counts);
  job.is_concatenated = batch.is_concatenated || batch.labels;
  job.ids = batch.labels ? Matrix(batch.labels->data(), {1, batch.labels->size()}) : batch.ids;
  if (!job.ids.device.is_cuda()) staging.add_integers(job.ids);
  if (Vector& priors = job.problem.log_priors; priors.data != nullptr && !priors.device.is_cuda()) {
    staging.add_reals(priors);
  }

  job.most_labels = most_labels(batch, job.problem.frames());
}

template <class Real>
class Forward {
 public:
  /// Chooses the windows, and the size of a group: the whole batch if it can be.
  Forward(const Call& call, Job& job, std::int64_t staged_bytes, std::int64_t held_bytes)
      : job_(job),
        staged_bytes_(staged_bytes),
        group_(std::clamp<std::int64_t>(job.problem.batch(), 1, kLargestGroup)) {
    const std::int64_t frames = job.problem.frames();
    const std::int64_t others = held_bytes + Workspace::kOverhead;
    const std::int64_t limit = call.context().memory_limit - others;
    const auto bytes_of = [&]<class Precision>(Precision) {
      return [&](std::int64_t window) { return layout<Precision>(window).bytes; };
    };
    const auto least_of = [&](auto bytes) { return bytes(leanest_window(frames, kStep, bytes)); };

    job.chunk_bytes = std::max(least_of(bytes_of(Real{})), least_of(bytes_of(double{})));
    while (group_ > 1 && bytes() > limit) group_ = ceil_div(group_, 2);
    call.require_memory(bytes() + others, [&] {
      return message("an utterance of up to ", frames, " frames and ", job.most_labels, " labels");
    });
    const std::int64_t spare =
        std::max<std::int64_t>(std::min(limit, kLargestWholeTrellis) - bytes(), 0);
    layout_ = layout<Real>(
        longest_window(frames, kStep, job.chunk_bytes + spare / chunks(), bytes_of(Real{})));
    job.chunk_bytes = std::max(job.chunk_bytes, layout_.bytes);
    redo_layout_ =
        layout<double>(longest_window(frames, kStep, job.chunk_bytes, bytes_of(double{})));
  }

  std::int64_t bytes() const {
    Arena arena;
    Job sized = job_;
    divide(arena, sized);
    return arena.used();
  }

  /// Staged arguments come first.
  void run(const gpu::Queue& queue, void* workspace) const {
    Arena arena(workspace);
    divide(arena, job_);
    const std::int64_t batch = job_.problem.batch();
    for (job_.first_utterance = 0; job_.first_utterance < batch; job_.first_utterance += group_) {
      run_group(queue, std::min(group_, batch - job_.first_utterance));
    }
    if (job_.results.reduction != Reduction::none) {
      queue.launch(1, Reduce::kMaxThreads, Reduce{job_.terms, batch, job_.results.loss});
    }
  }

 private:
  static constexpr std::int64_t kStep = FrameGrid::kFramesPerBlock;

  template <class Precision>
  Layout layout(std::int64_t window) const {
    return Layout::of<Precision>(job_.problem.frames(), window, job_.results.needs_occupancy());
  }

  /// The most that `Prepare` can deal out to a group.
  std::int64_t chunks() const {
    const std::int64_t if_padded = group_ * (job_.most_labels / kWarp + 1);
    return job_.is_concatenated ? std::min(if_padded, job_.ids.shape[1] / kWarp + group_)
                                : if_padded;
  }

  void divide(Arena& arena, Job& job) const {
    arena.take<std::byte>(staged_bytes_);
    job.terms =
        arena.take<double>(job.results.reduction == Reduction::none ? 0 : job.problem.batch());
    job.plans = arena.take<Plan>(group_);
    job.tallies = arena.take<Tally>(group_);
    job.chunks = arena.take<std::byte>(
        std::min(chunks(), (std::int64_t{1} << 61) / job.chunk_bytes) * job.chunk_bytes);
  }

  void run_group(const gpu::Queue& queue, std::int64_t members) const {
    const bool needs_occupancy = job_.results.needs_occupancy();
    const std::int64_t frame_blocks = members * FrameGrid{layout_.window}.blocks_per_utterance();
    // Strips of equal width, so that the last is not nearly empty.
    const std::int64_t pairs = job_.most_labels + 1;
    const auto sweep_threads = static_cast<int>(
        round_up(ceil_div(pairs, ceil_div(pairs, Sweep<Real>::kMaxThreads)), kWarp));

    queue.launch(members, Prepare::kMaxThreads, Prepare{job_});
    for (std::int64_t index = 0; index < Visit::count(layout_.windows, needs_occupancy); ++index) {
      const Visit visit = Visit::at(index, layout_.windows, needs_occupancy);
      const Stage<Real> stage{job_, layout_, visit};
      queue.launch(frame_blocks, FrameGrid::kThreads, Emissions<Real>{stage});
      queue.launch(members * directions_of(visit), sweep_threads, Sweep<Real>{stage});
      if (visit.keeps) queue.launch(frame_blocks, FrameGrid::kThreads, Occupancy<Real>{stage});
    }
    if (kIsFloat<Real>) queue.launch(members, Redo::kMaxThreads, Redo{job_, redo_layout_});
  }

  Job& job_;
  std::int64_t staged_bytes_;
  std::int64_t group_;
  Layout layout_{};
  Layout redo_layout_{};
};

}  // namespace

void forward_cuda(const Call& call, const Problem& problem, const Batch& batch,
                  const Results& results, const Caller& caller) {
  const Device device = problem.scores.device;
  Job job{};
  job.problem = problem;
  job.results = results;
  gpu::Staging staging(device);
  describe_batch(batch, job, staging);

  const auto run = [&]<class Real>(Real) {
    const Forward<Real> forward(call, job, staging.bytes(), caller.held_bytes);
    const gpu::Queue queue(device, call.context().stream);
    const Workspace workspace(call, forward.bytes(), device);
    staging.send(queue, workspace.data());
    forward.run(queue, workspace.data());
  };
  floats_suffice(problem.scores.dtype, problem.frames()) ? run(float{}) : run(double{});
}

void backward_cuda(const Call& call, const Backward& backward) {
  const MutableScores& gradient = backward.gradient;
  const gpu::Queue queue(gradient.device, call.context().stream);
  const std::int64_t blocks =
      gradient.shape[0] * FrameGrid{gradient.shape[1]}.blocks_per_utterance();
  visit_floating(gradient.dtype, [&]<class Element>(Element) {
    queue.launch(blocks, FrameGrid::kThreads, Gradient<Element>{backward});
  });
}

}  // namespace pathsum::detail::ctc
