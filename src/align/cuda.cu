// Alignment on a GPU: a warp summarises each frame, and a block finds each utterance's path.
#include <algorithm>
#include <cstring>
#include <vector>

#include "align/backends.h"
#include "align/checkpoints.h"
#include "core/cuda/rows.cuh"
#include "core/gpu.h"
#include "core/workspace.h"

namespace pathsum::detail::alignment {
namespace {

using gpu::kWarp;

/// One utterance. Its pointers are to the GPU.
struct Job {
  std::int64_t index;
  std::int64_t frames;
  ChainView chain;
  const Label* columns;
  std::int64_t column_count;
  Plan plan;
  FrameSummary* summaries;
  double* memory;
  double* between_rows;  ///< two rows as wide as the first level's
  Step* steps;
  double* score;
};

template <class Element>
struct Summarise {
  static constexpr int kMaxThreads = 256;
  static constexpr int kFramesABlock = kMaxThreads / kWarp;

  Problem problem;
  const Job* jobs;
  std::int64_t blocks_a_job;

  PATHSUM_DEVICE void operator()() const {
    const Job& job = jobs[gpu::block_index() / blocks_a_job];
    const std::int64_t frame =
        gpu::block_index() % blocks_a_job * kFramesABlock + gpu::warp_index();
    if (frame >= job.frames) return;
    const auto row = row_of<Element>(problem.scores, job.index, frame);
    const bool is_whole = problem.reads_whole_frames();
    bool is_valid = true;
    double best_score = -kInfinity<double>;
    Label best = kLast;
    for (std::int64_t at = gpu::lane_index(); at < (is_whole ? row.size : job.column_count);
         at += kWarp) {
      const auto column = is_whole ? static_cast<Label>(at) : job.columns[at];
      const double given = to_real(row[column]);
      is_valid &= given < kInfinity<double>;
      if (!problem.finds_best_tokens || !problem.is_token(column)) continue;
      const double score = given - problem.prior(column);
      if (score > best_score || best == kLast) {
        best = column;
        best_score = score;
      }
    }
    is_valid = __all_sync(gpu::kAllLanes, is_valid ? 1 : 0) != 0;
    FrameSummary summary{is_valid ? 0 : kNaN<double>, problem.blank};
    if (problem.from_logits) summary.normaliser += normaliser_of(gpu::warp_softmax(row));
    if (problem.finds_best_tokens) {
      if (gpu::warp_fold<gpu::Max>(best_score) != best_score) best = kLast;
      best = -gpu::warp_fold<gpu::Max>(-best);
      if (best != kLast) summary.best_token = best;
    }
    if (gpu::lane_index() == 0) job.summaries[frame] = summary;
  }

 private:
  static constexpr Label kLast = std::numeric_limits<Label>::max();
};

/// A block's threads share out the nodes of each row.
struct Machine {
  const Job& job;
  const Frames& frames;

  PATHSUM_DEVICE static bool is_leader() { return gpu::thread_index() == 0; }
  PATHSUM_DEVICE static void wait() { __syncthreads(); }

  PATHSUM_DEVICE void fill(const Level& level, const TrellisRow& given) const {
    const ChainView chain = job.chain;
    TrellisRow row = level.row(chain, 0);
    for (Node node = row.first + gpu::thread_index(); node < row.last;
         node += gpu::thread_count()) {
      row.labels[node - row.first] = given.label(node);
      row.blanks[node - row.first] = given.blank(node);
    }
    const std::int64_t room = job.plan.widths[0];
    for (std::int64_t index = 1; index < level.count(); ++index) {
      const TrellisRow kept = level.row(chain, index);
      const std::int64_t end = level.begin + index * level.stride;
      for (std::int64_t frame = end - level.stride; frame < end; ++frame) {
        double* between = job.between_rows + 2 * room * (frame & 1);
        const TrellisRow next =
            frame + 1 == end ? kept : TrellisRow{between, between + room, row.first, kept.last};
        wait();
        advance(chain, row, next, frame);
        row = next;
      }
    }
    wait();
  }

  PATHSUM_DEVICE void advance(const ChainView& chain, const TrellisRow& from, const TrellisRow& to,
                              std::int64_t frame) const {
    const double blank = frames.read(frame, frames.problem->blank).score;
    for (Node node = to.first + gpu::thread_index(); node < to.last; node += gpu::thread_count()) {
      const double label = frames.read(frame, chain.labels[node]).score;
      const double into_label = best_before(chain, from, node, false).score;
      const double into_blank = best_before(chain, from, node, true).score;
      to.labels[node - to.first] = into_label + label;
      to.blanks[node - to.first] = into_blank + blank;
    }
  }
};

struct Solve {
  static constexpr int kMaxThreads = 512;

  Problem problem;
  const Job* jobs;

  PATHSUM_DEVICE void operator()() const {
    const Job& job = jobs[gpu::block_index()];
    bool is_undefined = false;
    for (std::int64_t frame = gpu::thread_index(); frame < job.frames;
         frame += gpu::thread_count()) {
      is_undefined |= is_nan(job.summaries[frame].normaliser);
      job.steps[frame] = {};  // they are copied out even if no path is found
    }
    const Frames frames{&problem, job.index, job.summaries};
    const Machine machine{job, frames};
    const double score =
        __syncthreads_or(is_undefined ? 1 : 0) != 0
            ? kNaN<double>
            : best_path(machine, job.chain, frames, job.frames, job.plan, job.memory, job.steps);
    if (Machine::is_leader()) *job.score = score;
  }
};

/// Some utterances that share a workspace: what goes in, what comes out, and then the rest.
class Group {
 public:
  Group(const Problem& problem, std::span<Utterance> batch, std::span<const Plan> plans,
        std::int64_t first)
      : problem_(problem), batch_(batch), plans_(plans), first_(first) {}

  /// Also gives the pointers into `block`, if there is one.
  std::int64_t lay_out(std::byte* block) {
    Arena arena(block);
    jobs_.assign(batch_.size(), {});
    const auto send = [&]<class T>(std::span<const T> items) -> const T* {
      if (items.empty()) return nullptr;
      const std::int64_t offset = arena.used();
      const T* place = arena.take<T>(std::ssize(items));
      if (block != nullptr) std::memcpy(inputs_.data() + offset, items.data(), items.size_bytes());
      return place;
    };
    gpu_jobs_ = arena.take<Job>(std::ssize(batch_));
    gpu_priors_ =
        send(std::span(problem_.priors, problem_.priors == nullptr ? 0 : problem_.scores.shape[2]));
    for (std::size_t at = 0; at < batch_.size(); ++at) {
      const Chain& chain = batch_[at].chain;
      jobs_[at].index = first_ + static_cast<std::int64_t>(at);
      jobs_[at].frames = batch_[at].frames;
      jobs_[at].chain = {chain.view().size, send(std::span(chain.labels)),
                         send(std::span(chain.first_ways)), send(std::span(chain.ways)),
                         send(std::span(chain.depths))};
      jobs_[at].columns = send(std::span(chain.columns));
      jobs_[at].column_count = std::ssize(chain.columns);
      jobs_[at].plan = plans_[at];
    }
    input_bytes_ = arena.used();

    std::int64_t frames = 0;
    for (const Job& job : jobs_) frames += job.frames;
    output_bytes_ = score_bytes() + frames * std::int64_t{sizeof(Step)};
    outputs_ = arena.take<std::byte>(output_bytes_);
    frames = 0;
    for (Job& job : jobs_) {
      job.summaries = arena.take<FrameSummary>(job.frames);
      job.memory = arena.take<double>(job.plan.doubles);
      job.between_rows = arena.take<double>(4 * std::int64_t{job.plan.widths[0]});
      if (block == nullptr) continue;
      job.score = reinterpret_cast<double*>(outputs_) + (job.index - first_);
      job.steps = reinterpret_cast<Step*>(outputs_ + score_bytes()) + frames;
      frames += job.frames;
    }
    return arena.used() + Workspace::kOverhead;
  }

  void run(const Call& call) {
    const Device device = problem_.scores.device;
    void* stream = call.context().stream;
    const gpu::Queue queue(device, stream);
    const Workspace workspace(call, lay_out(nullptr) - Workspace::kOverhead, device);
    inputs_.resize(input_bytes_);
    lay_out(workspace.data());
    std::memcpy(inputs_.data(), jobs_.data(), std::span(jobs_).size_bytes());
    gpu::copy_and_wait(workspace.data(), inputs_.data(), inputs_.size(), device, stream);

    Problem problem = problem_;
    problem.priors = gpu_priors_;
    std::int64_t frames = 0;
    std::int64_t nodes = 0;
    for (const Job& job : jobs_) {
      frames = std::max(frames, job.frames);
      nodes = std::max<std::int64_t>(nodes, job.chain.size);
    }
    visit_floating(problem.scores.dtype, [&]<class Element>(Element) {
      using Kernel = Summarise<Element>;
      const std::int64_t blocks = ceil_div(frames, Kernel::kFramesABlock);
      queue.launch(blocks * std::ssize(jobs_), Kernel::kMaxThreads,
                   Kernel{problem, gpu_jobs_, blocks});
    });
    const auto threads = std::min<std::int64_t>(round_up(nodes, kWarp), Solve::kMaxThreads);
    queue.launch(std::ssize(jobs_), static_cast<int>(threads), Solve{problem, gpu_jobs_});

    std::vector<std::byte> outputs(output_bytes_);
    gpu::copy_and_wait(outputs.data(), outputs_, outputs.size(), device, stream);
    const auto* scores = reinterpret_cast<const double*>(outputs.data());
    const auto* steps = reinterpret_cast<const Step*>(outputs.data() + score_bytes());
    for (Utterance& utterance : batch_) {
      utterance.score = *scores++;
      utterance.steps.assign(steps, steps + utterance.frames);
      steps += utterance.frames;
    }
  }

 private:
  std::int64_t score_bytes() const { return std::ssize(batch_) * std::int64_t{sizeof(double)}; }

  const Problem& problem_;
  std::span<Utterance> batch_;
  std::span<const Plan> plans_;
  std::int64_t first_;
  std::vector<Job> jobs_;
  std::vector<std::byte> inputs_;
  std::int64_t input_bytes_ = 0;
  std::int64_t output_bytes_ = 0;
  const Job* gpu_jobs_ = nullptr;
  const double* gpu_priors_ = nullptr;
  std::byte* outputs_ = nullptr;
};

}  // namespace

void solve_cuda(const Call& call, const Problem& problem, std::span<Utterance> batch) {
  const std::int64_t limit = call.context().memory_limit;
  std::vector<Plan> plans(batch.size());
  const auto group = [&](std::int64_t first, std::int64_t count) {
    return Group(problem, batch.subspan(first, count), std::span(plans).subspan(first, count),
                 first);
  };
  // Each on its own takes at least what it does in a group.
  std::vector<std::int64_t> bytes(batch.size());
  for (std::int64_t at = 0; at < std::ssize(batch); ++at) {
    const ChainView chain = batch[at].chain.view();
    plans[at] = Plan::of(chain, batch[at].frames, limit);
    bytes[at] = group(at, 1).lay_out(nullptr);
    if (bytes[at] <= limit) continue;
    const std::int64_t others = bytes[at] - plans[at].bytes() + kArenaAlignment;
    plans[at] = Plan::of(chain, batch[at].frames, limit - others);
    bytes[at] = group(at, 1).lay_out(nullptr);
    call.require_memory(bytes[at], [&] { return message("utterance ", at); });
  }
  for (std::int64_t first = 0, last = 0; first < std::ssize(batch); first = last) {
    for (std::int64_t room = limit; last < std::ssize(batch) && bytes[last] <= room;)
      room -= bytes[last++];
    group(first, last - first).run(call);
  }
}

}  // namespace pathsum::detail::alignment
