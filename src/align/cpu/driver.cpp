// Alignment on the CPU.
//
// A block of nodes is taken through a tile of frames while it lies in the first cache. It starts
// with the nodes before it that can reach it in that time, and computes those again, so blocks need
// nothing of each other until the tile ends, and threads can share out one long utterance.
#include <algorithm>
#include <deque>

#include "align/backends.h"
#include "align/checkpoints.h"
#include "align/cpu/kernels.h"
#include "core/isa.h"
#include "core/workspace.h"
#include "fsa/operation.h"

namespace pathsum::detail::alignment {
namespace {

constexpr const char* kWhat = "the alignment";
constexpr std::int64_t kTileFrames = 64;
constexpr Node kBlockNodes = 768;
/// A thread is worth waking, at each tile, for so many.
constexpr Node kLeastNodesAThread = 3 * kBlockNodes;

/// In the units of `Worker`.
std::int64_t work_of_a_frame(std::int64_t nodes) { return 50 + nodes / 4; }

double work_of(const Utterance& utterance) {
  return static_cast<double>(utterance.frames) *
         static_cast<double>(work_of_a_frame(std::ssize(utterance.chain.labels)));
}

/// A frame's emissions are its columns, all or some, and then one for each label that is no column.
class Emissions {
 public:
  Emissions(const Frames& frames, const Chain& chain, const Kernels& kernels, const Task& task)
      : frames_(frames),
        kernels_(kernels),
        columns_(chain.columns),
        is_whole_(reads_in_bulk(*frames.problem, std::ssize(columns_))),
        count_(is_whole_ ? frames.problem->scores.shape[2] : std::ssize(columns_)),
        slots_(task.budget(), kWhat, is_whole_ ? 0 : std::ranges::max(columns_) + 1, 0),
        tile_(task.budget(), kWhat, kTileFrames * slot_count(), -kInfinity<double>) {
    for (std::int32_t at = 0; at < count_ && !is_whole_; ++at) slots_[columns_[at]] = at;
  }

  std::int64_t slot_count() const { return count_ - kAnything; }
  std::int32_t slot_of(Label label) const {
    if (label < 0) return static_cast<std::int32_t>(count_) - 1 - label;
    return is_whole_ ? label : slots_[label];
  }

  const double* read(std::int64_t first, std::int64_t count) {
    kernels_.gather(frames_, first, count, is_whole_ ? nullptr : columns_.data(), count_,
                    tile_.data(), slot_count());
    for (std::int64_t at = 0; at < count && frames_.problem->finds_best_tokens; ++at) {
      for (const Label wildcard : {kAnyToken, kAnything})
        tile_[at * slot_count() + slot_of(wildcard)] = frames_.read(first + at, wildcard).score;
    }
    return tile_.data();
  }

 private:
  const Frames& frames_;
  const Kernels& kernels_;
  std::span<const Label> columns_;
  bool is_whole_;
  std::int64_t count_;
  Buffer<std::int32_t> slots_;
  Buffer<double> tile_;
};

/// Copies the nodes that `to` holds.
void copy(const TrellisRow& from, const TrellisRow& to) {
  const Node first = std::clamp(from.first, to.first, to.last);
  const Node last = std::clamp(from.last, first, to.last);
  const auto copy_part = [&](const double* source, double* out) {
    out = std::fill_n(out, first - to.first, -kInfinity<double>);
    if (last > first) out = std::copy_n(source + (first - from.first), last - first, out);
    std::fill_n(out, to.last - last, -kInfinity<double>);
  };
  copy_part(from.labels, to.labels);
  copy_part(from.blanks, to.blanks);
}

TrellisRow part_of(const TrellisRow& row, Node first, Node last) {
  return {row.labels + (first - row.first), row.blanks + (first - row.first), first, last};
}

/// With the rest of its last vector.
TrellisRow padded(TrellisRow row) {
  row.last = row.first + static_cast<Node>(round_up(row.last - row.first, kRowPadding));
  return row;
}

/// Uninitialised, aligned for vectors, and charged to the budget.
class Doubles {
 public:
  Doubles(std::int64_t count, const Task& task)
      : held_(task.budget(), count * std::int64_t{sizeof(double)} + Workspace::kOverhead, kWhat),
        memory_({task.call().operation(), {}}, count * std::int64_t{sizeof(double)},
                Device::cpu()) {}

  double* data() const { return reinterpret_cast<double*>(memory_.data()); }

 private:
  Held held_;
  Workspace memory_;
};

class Machine {
 public:
  Machine(const Frames& frames, const Chain& chain, int threads, const Kernels& kernels,
          const Task& task)
      : kernels_(kernels),
        chain_(chain.view()),
        task_(task),
        emissions_(frames, chain, kernels, task),
        blank_slot_(emissions_.slot_of(frames.problem->blank)),
        width_(round_up(chain_.size, kRowPadding) + kRowPadding),
        slots_(task.budget(), kWhat, width_, emissions_.slot_of(kNothing)),
        label_gates_(task.budget(), kWhat, width_, -kInfinity<double>),
        blank_gates_(task.budget(), kWhat, chain.ways.empty() ? 0 : width_, -kInfinity<double>),
        jumps_(task.budget(), kWhat),
        between_tiles_(4 * width_, task) {
    for (Node node = 1; node < chain_.size; ++node) lay_out(node);
    jumps_.shrink_to_fit();
    block_width_ =
        std::min(width_, round_up(kBlockNodes + widest_reach(chain_, kTileFrames), kRowPadding) +
                             kRowPadding);
    for (int thread = 0; thread < threads; ++thread)
      scratch_.emplace_back(2 * block_width_ + jumps_.size(), task);
  }

  static bool is_leader() { return true; }
  static void wait() {}

  void fill(const Level& level, const TrellisRow& given) {
    TrellisRow row = level.row(chain_, 0);
    copy(given, padded(row));
    if (level.stride == 1) {
      const std::int64_t frames = level.count() - 1;
      sweep(row, emissions_.read(level.begin, frames), frames, 2 * level.width, 0);
      return;
    }
    for (std::int64_t index = 1; index < level.count(); ++index) {
      const std::int64_t end = level.begin + index * level.stride;
      for (std::int64_t time = end - level.stride, turn = 0; time < end; turn ^= 1) {
        const std::int64_t frames = std::min(kTileFrames, end - time);
        const double* emissions = emissions_.read(std::exchange(time, time + frames), frames);
        double* between = between_tiles_.data() + 2 * width_ * turn;
        const TrellisRow next =
            time == end ? level.row(chain_, index) : level.row_in(between, width_, chain_, time);
        advance(std::exchange(row, next), next, emissions, frames);
      }
    }
  }

 private:
  void lay_out(Node node) {
    slots_[node] = emissions_.slot_of(chain_.labels[node]);
    chain_.for_each_way(node, [&](Way way) {
      const float gate = chain_.needs_blank(way.from, node) ? -kInfinity<float> : 0;
      if (way.from != node - 1 || way.score != 0) {
        jumps_.push_back({way.from, node, slots_[node], way.score, gate});
        return;
      }
      label_gates_[node] = gate;
      if (!blank_gates_.empty()) blank_gates_[node] = 0;
    });
  }

  void advance(const TrellisRow& from, const TrellisRow& to, const double* emissions,
               std::int64_t frames) {
    const Node nodes = to.last - to.first;
    const std::int64_t blocks = ceil_div(nodes, kBlockNodes);
    const auto advance_block = [&](std::int64_t block, int thread) {
      const auto edge = [&](std::int64_t at) {
        return to.first + static_cast<Node>(at * nodes / blocks);
      };
      const Node first = std::max(chain_.first_to_reach(edge(block), frames), from.first);
      double* scratch = scratch_[thread].data();
      const TrellisRow row{scratch, scratch + block_width_, std::min(first, edge(block)),
                           edge(block + 1)};
      copy(from, padded(row));
      sweep(row, emissions, frames, 0, thread);
      copy(row, part_of(to, edge(block), edge(block + 1)));
    };
    const int threads = std::min(static_cast<int>(scratch_.size()), nodes / kLeastNodesAThread);
    if (threads > 1) {
      parallel_for(task_.call(), threads, blocks, 0, [&](std::int64_t block, Worker& worker) {
        advance_block(block, worker.index());
      });
    } else {
      for (std::int64_t block = 0; block < blocks; ++block) advance_block(block, 0);
    }
    task_.advance(frames * work_of_a_frame(nodes));
  }

  void sweep(const TrellisRow& row, const double* emissions, std::int64_t frames,
             std::int64_t to_next_row, int thread) {
    const Jump* first_jump = std::ranges::lower_bound(jumps_, row.first, {}, &Jump::to);
    const Jump* last_jump = std::ranges::lower_bound(jumps_, row.last, {}, &Jump::to);
    kernels_.sweep({
        .lanes = {slots_.data(), label_gates_.data(),
                  blank_gates_.empty() ? nullptr : blank_gates_.data()},
        .first = row.first,
        .last = row.last,
        .jumps = first_jump,
        .jump_count = last_jump - first_jump,
        .jump_scores = scratch_[thread].data() + 2 * block_width_,
        .emissions = emissions,
        .slot_count = emissions_.slot_count(),
        .blank_slot = blank_slot_,
        .frames = frames,
        .labels = row.labels,
        .blanks = row.blanks,
        .to_next_row = to_next_row,
    });
  }

  const Kernels& kernels_;
  ChainView chain_;
  const Task& task_;
  Emissions emissions_;
  std::int32_t blank_slot_;
  std::int64_t width_;
  std::int64_t block_width_ = 0;
  Buffer<std::int32_t> slots_;
  Buffer<double> label_gates_;
  Buffer<double> blank_gates_;
  Buffer<Jump> jumps_;
  Doubles between_tiles_;
  std::deque<Doubles> scratch_;  ///< for each thread: a block's row, and its jumps' scores
};

void solve(const Problem& problem, std::int64_t index, Utterance& utterance, int threads,
           const Kernels& kernels, const Task& task) {
  const Chain& chain = utterance.chain;
  auto summaries = task.buffer<FrameSummary>(kWhat, utterance.frames);
  for (std::int64_t first = 0; first < utterance.frames; first += kTileFrames) {
    const std::int64_t count = std::min(kTileFrames, utterance.frames - first);
    kernels.summarise(problem, index, first, count, chain.columns.data(), std::ssize(chain.columns),
                      summaries.data());
    task.advance(count * problem.scores.shape[2] / 4);
  }
  utterance.score = kNaN<double>;
  if (std::ranges::any_of(summaries, is_nan<double>, &FrameSummary::normaliser)) return;

  const Frames frames{&problem, index, summaries.data()};
  Machine machine(frames, chain, threads, kernels, task);
  const Plan plan =
      Plan::of(chain.view(), utterance.frames, task.budget().available() - Workspace::kOverhead);
  const Doubles memory(plan.doubles, task);
  utterance.steps.resize(utterance.frames);
  utterance.score = best_path(machine, chain.view(), frames, utterance.frames, plan, memory.data(),
                              utterance.steps.data());
}

}  // namespace

void solve_cpu(const Call& call, const Problem& problem, std::span<Utterance> batch) {
  const auto& kernels = active_kernels<Kernels>();
  double total_work = 0;
  for (const Utterance& utterance : batch) total_work += work_of(utterance);
  // An utterance that would keep the other threads waiting is shared between them all.
  std::vector<std::int64_t> shared;
  std::vector<std::int64_t> others;
  for (std::int64_t at = 0; at < std::ssize(batch); ++at) {
    const bool is_long = std::ssize(batch[at].chain.labels) / kLeastNodesAThread >= 2 &&
                         work_of(batch[at]) * call.threads() > total_work;
    (is_long ? shared : others).push_back(at);
  }
  std::ranges::sort(others, {}, [&](std::int64_t at) { return -work_of(batch[at]); });

  Budget budget(call);
  parallel_for(call, 1, std::ssize(shared), total_work, [&](std::int64_t at, Worker& worker) {
    Utterance& utterance = batch[shared[at]];
    // Threads' own memory must not decide whether the call fits its limit.
    try {
      const auto useful = static_cast<int>(utterance.chain.labels.size() / kLeastNodesAThread);
      solve(problem, shared[at], utterance, std::min(useful, call.threads()), kernels,
            {budget, worker});
    } catch (const LimitError&) {
      solve(problem, shared[at], utterance, 1, kernels, {budget, worker});
    }
  });
  for_each_member(budget, std::ssize(others), false, total_work,
                  [&](std::int64_t at, const Task& task) {
                    solve(problem, others[at], batch[others[at]], 1, kernels, task);
                  });
}

}  // namespace pathsum::detail::alignment
