// Graph sums on a GPU: fits the batch to the memory limit, and queues the kernels. Every tier is
// queued, and finds out on the GPU whether it is needed, so the host waits for nothing.
#include <algorithm>
#include <vector>

#include "core/cuda/staging.cuh"
#include "core/workspace.h"
#include "loss/graph/backends.h"
#include "loss/graph/cuda/kernels.cuh"

namespace pathsum::detail::graph {
namespace {

/// Larger trellises are checkpointed whatever the limit, since the model wants the memory more.
constexpr std::int64_t kLargestWholeTrellises = std::int64_t{512} << 20;
/// Enough utterances to fill any GPU.
constexpr std::int64_t kLargestGroup = 1 << 12;

/// Sizes that are enough for each of the plans.
PlanView largest_of(std::span<const Plan> plans) {
  PlanView largest = plans.front().view();
  for (const Plan& plan : plans) {
    const PlanView& view = plan.view();
    for (const auto size : {&PlanView::emitting, &PlanView::nodes, &PlanView::padded_classes,
                            &PlanView::term_count}) {
      largest.*size = std::max(largest.*size, view.*size);
    }
    largest.forward.slot_count = std::max(largest.forward.slot_count, view.forward.slot_count);
    largest.backward.slot_count = std::max(largest.backward.slot_count, view.backward.slot_count);
    largest.is_well_connected |= view.is_well_connected;
  }
  return largest;
}

/// Enough for `items`, at about `each` apiece.
int threads_for(std::int64_t items, std::int64_t each, int most) {
  return static_cast<int>(std::min<std::int64_t>(round_up(items / each + 1, kWarp), most));
}

class Sum {
 public:
  /// Chooses the windows, and the size of a group: the whole batch if it can be.
  Sum(const Call& call, const Work& work, Job& job, std::int64_t staged_bytes)
      : call_(call),
        work_(work),
        job_(job),
        staged_bytes_(staged_bytes),
        largest_(largest_of(work.plans)),
        first_(first_tier(job.problem, largest_)),
        last_(last_tier(job.problem)),
        group_(std::min(job.problem.batch(), kLargestGroup)) {
    const std::int64_t others = work.held_bytes + Workspace::kOverhead;
    const std::int64_t limit = call.context().memory_limit - others;
    for (Tier tier = first_; tier <= last_; tier = next(tier)) {
      trellis_bytes_ = std::max(trellis_bytes_, trellis(tier).least());
    }
    while (group_ > 1 && bytes() > limit) group_ = ceil_div(group_, 2);
    call.require_memory(bytes() + others,
                        [&] { return describe_sum(largest_, job.problem.scores.shape[1]); });
    const std::int64_t budget =
        std::min(kLargestWholeTrellises / group_, trellis_bytes_ + (limit - bytes()) / group_);
    const TrellisBytes usual = trellis(first_);
    trellis_bytes_ = std::max(trellis_bytes_, usual(usual.within(budget).window));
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
    send_plans(queue, divide(arena, job_));
    const std::int64_t batch = job_.problem.batch();
    for (job_.first_utterance = 0; job_.first_utterance < batch; job_.first_utterance += group_) {
      job_.members = std::min(group_, batch - job_.first_utterance);
      run_group(queue);
    }
  }

 private:
  static constexpr std::int64_t kViewWords = sizeof(PlanView) / sizeof(std::int32_t);

  TrellisBytes trellis(Tier tier) const {
    return {tier, largest_, 1, job_.problem.scores.shape[1], job_.problem.needs_derivatives()};
  }

  /// The views come first, and then the arrays of any plans that do not stay on the GPU.
  std::int64_t plan_words() const {
    std::int64_t words = round_up(std::ssize(work_.plans) * kViewWords, kPanelRows);
    for (const Plan& plan : work_.plans) words += work_.is_lasting ? 0 : std::ssize(plan.words());
    return words;
  }

  void send_plans(const gpu::Queue& queue, std::int32_t* to) const {
    std::vector<std::int32_t> words(round_up(std::ssize(work_.plans) * kViewWords, kPanelRows));
    words.reserve(plan_words());
    for (std::size_t at = 0; at < work_.plans.size(); ++at) {
      const Plan& plan = work_.plans[at];
      const PlanView view = work_.is_lasting ? plan.view_on(call_, job_.problem.scores.device)
                                             : plan.view_at(to + words.size());
      std::memcpy(words.data() + at * kViewWords, &view, sizeof(view));
      if (!work_.is_lasting) words.insert(words.end(), plan.words().begin(), plan.words().end());
    }
    queue.upload(to, words.data(), std::ssize(words));
  }

  /// Gives the place for the plans.
  std::int32_t* divide(Arena& arena, Job& job) const {
    const auto shelves = [&](std::int64_t count, std::int64_t bytes) {
      const std::int64_t aligned = round_up(bytes, kArenaAlignment);
      const std::int64_t most = (std::int64_t{1} << 61) / std::max<std::int64_t>(aligned, 1);
      return Shelves{arena.take<std::byte>(std::min(count, most) * aligned), aligned};
    };
    constexpr std::int64_t kDouble = sizeof(double);
    const std::int64_t count_bytes = job.problem.needs_counts() ? kDouble : 0;
    const std::int64_t plans = job.is_shared ? 1 : group_;
    arena.take<std::byte>(staged_bytes_);
    auto* plan_memory = arena.take<std::int32_t>(plan_words());
    job.plans = reinterpret_cast<const PlanView*>(plan_memory);
    job.shifts = arena.take<Shifts>(plans);
    job.values = shelves(plans, largest_.term_count * kDouble);
    job.term_counts = shelves(plans, largest_.term_count * count_bytes);
    job.weights = shelves(plans, weight_bytes(last_, largest_));
    job.statuses = arena.take<Status>(group_);
    job.slot_counts = shelves(group_, largest_.backward.slot_count * count_bytes);
    job.trellises = shelves(group_, trellis_bytes_);
    return plan_memory;
  }

  void run_group(const gpu::Queue& queue) const {
    const std::int64_t plans = job_.plan_count();
    const std::int64_t slots = largest_.backward.slot_count;
    const int term_threads = threads_for(largest_.term_count + slots, 8, Evaluate::kMaxThreads);
    queue.launch(plans, term_threads, Evaluate{job_});
    for (Tier tier = first_; tier <= last_; tier = next(tier)) {
      visit_tier(tier, [&]<class Numbers>(Numbers) {
        const std::int64_t blocks = ceil_div(slots + largest_.forward.slot_count, kThreads);
        queue.launch(plans * blocks, kThreads, FillWeights<Numbers>{job_, blocks});
        queue.launch(job_.members, threads_for(slots, 3, Solve<Numbers>::kMaxThreads),
                     Solve<Numbers>{job_, trellis(tier).within(trellis_bytes_).window});
      });
    }
    if (!job_.problem.needs_counts()) return;
    if (job_.is_shared) queue.launch(ceil_div(slots, kThreads), kThreads, AddCounts{job_});
    queue.launch(plans, term_threads, CountTerms{job_});
    queue.launch(1, term_threads, AddToParameters{job_});
  }

  const Call& call_;
  const Work& work_;
  Job& job_;
  std::int64_t staged_bytes_;
  PlanView largest_;
  Tier first_;
  Tier last_;
  std::int64_t group_;
  std::int64_t trellis_bytes_ = 0;
};

}  // namespace

void sum_cuda(const Call& call, const Problem& problem, const Work& work) {
  const Device device = problem.scores.device;
  const gpu::Queue queue(device, call.context().stream);
  if (const MutableVector& gradient = problem.parameter_gradient;
      problem.clears_parameter_gradient) {
    queue.launch(ceil_div(gradient.size(), kThreads), kThreads, Clear{gradient});
  }
  if (problem.batch() == 0) return;

  Job job{};
  job.problem = problem;
  job.is_shared = work.is_shared();
  job.frame_counts = work.frames.on_gpu.value_or(Vector{});
  gpu::Staging staging(device);
  if (work.frames.on_host) staging.add_integers(job.frame_counts, *work.frames.on_host);
  if (Vector& given = job.problem.parameters; given.data != nullptr && !given.device.is_cuda()) {
    staging.add_reals(given);
  }
  const Sum sum(call, work, job, staging.bytes());
  const Workspace workspace(call, sum.bytes(), device);
  staging.send(queue, workspace.data());
  sum.run(queue, workspace.data());
}

}  // namespace pathsum::detail::graph
