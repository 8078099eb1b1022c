// CTC on the CPU: fits the utterances to the memory limit, and shares them between threads.
#include <algorithm>
#include <numeric>
#include <vector>

#include "core/isa.h"
#include "core/parallel.h"
#include "core/windows.h"
#include "core/workspace.h"
#include "loss/ctc/backends.h"
#include "loss/ctc/cpu/kernels.h"
#include "loss/ctc/recursion.h"

namespace pathsum::detail::ctc {
namespace {

/// A larger trellis is checkpointed whatever the limit: recomputing it in cache costs less than
/// faulting it in.
constexpr std::int64_t kLargestWholeTrellis = std::int64_t{8} << 20;

/// Gives each utterance's distinct classes their slots.
class Utterances {
 public:
  Utterances(const Problem& problem, const Batch& batch) {
    const std::vector<std::int32_t>& labels = batch.labels.value();
    std::vector<std::int32_t> slot_of(labels.empty() ? 0 : std::ranges::max(labels) + 1);
    // Reserved in full, so that pointers into them hold.
    slots_.reserve(labels.size());
    classes_.reserve(labels.size() + problem.batch());
    for (const auto target : split_labels(batch)) {
      const std::int64_t index = std::ssize(all_);
      const std::int64_t first_class = std::ssize(classes_);
      const std::int32_t* slots = slots_.data() + slots_.size();
      classes_.push_back(problem.blank);
      for (const std::int32_t label : target) {
        if (slot_of[label] == 0) {
          slot_of[label] = static_cast<std::int32_t>(std::ssize(classes_) - first_class);
          classes_.push_back(label);
        }
        slots_.push_back(slot_of[label]);
      }
      for (const std::int32_t label : target) slot_of[label] = 0;
      all_.push_back({index, batch.frames.on_host.value()[index], std::ssize(target),
                      std::ssize(classes_) - first_class, classes_.data() + first_class, slots});
    }
  }

  const std::vector<Utterance>& all() const { return all_; }

 private:
  std::vector<std::int32_t> slots_;
  std::vector<std::int32_t> classes_;
  std::vector<Utterance> all_;
};

/// One utterance's memory needs at one precision.
struct Fit {
  const Kernels::Solver& solver;
  const Utterance& utterance;
  bool needs_occupancy;

  std::int64_t operator()(std::int64_t window) const {
    return solver.bytes(utterance, window, needs_occupancy);
  }

  /// The whole utterance if that fits `budget`, and otherwise the leanest window.
  std::int64_t window(std::int64_t budget) const {
    const std::int64_t whole = whole_window(utterance.frames, solver.tile);
    if ((*this)(whole) <= std::min(budget, kLargestWholeTrellis)) return whole;
    return leanest_window(utterance.frames, solver.tile, *this);
  }

  std::int64_t bytes(std::int64_t budget) const { return (*this)(window(budget)); }
};

class Forward {
 public:
  Forward(const Call& call, const Problem& problem, const Results& results, const Caller& caller)
      : call_(call),
        problem_(problem),
        results_(results),
        caller_(caller),
        kernels_(active_kernels<Kernels>()) {}

  void run(std::vector<Utterance> utterances) const {
    const auto work = [&](const Utterance& utterance) {
      return static_cast<double>(utterance.frames * work_of_frame(problem_, utterance));
    };
    double total_work = 0;
    for (const Utterance& utterance : utterances) total_work += work(utterance);
    total_work *= results_.needs_occupancy() ? 2 : 1;
    int workers = useful_workers(call_, problem_.batch(), total_work);
    // The longest go first, so that no thread is left with one at the end.
    if (workers > 1) std::ranges::sort(utterances, std::ranges::greater{}, work);

    const std::int64_t limit = call_.context().memory_limit - other_bytes();
    const std::int64_t share = bytes_per_worker(utterances, limit / workers);
    workers = static_cast<int>(std::clamp<std::int64_t>(limit / share, 1, workers));
    const Workspace workspace(call_, share * workers, Device::cpu());

    std::vector<double> terms(utterances.size());
    parallel_for(
        call_, workers, problem_.batch(), total_work, [&](std::int64_t at, Worker& worker) {
          const Utterance& utterance = utterances[at];
          const Outcome outcome =
              solve(utterance, workspace.data() + worker.index() * share, share, worker);
          record(utterance, outcome, worker);
          terms[utterance.index] = results_.term(outcome, problem_.batch(), utterance.labels);
        });
    if (results_.reduction != Reduction::none)
      terms = {std::accumulate(terms.begin(), terms.end(), 0.0)};
    for (std::int64_t at = 0; at < std::ssize(terms); ++at)
      store_real(results_.loss, at, terms[at]);
  }

 private:
  std::int64_t other_bytes() const { return caller_.held_bytes + Workspace::kOverhead; }

  Fit fit(const Kernels::Solver& solver, const Utterance& utterance) const {
    // One with more labels than frames is only searched for NaN.
    return {solver, utterance, results_.needs_occupancy() && utterance.labels <= utterance.frames};
  }

  const Kernels::Solver& first_solver(const Utterance& utterance) const {
    return floats_suffice(problem_.scores.dtype, utterance.frames) ? kernels_.floats
                                                                   : kernels_.doubles;
  }

  /// Within `budget` if it can be, and enough to redo any utterance in doubles.
  std::int64_t bytes_per_worker(const std::vector<Utterance>& utterances,
                                std::int64_t budget) const {
    std::int64_t share = kArenaAlignment;
    for (const Utterance& utterance : utterances) {
      share = std::max(share, fit(first_solver(utterance), utterance).bytes(budget));
      // Room for the whole utterance, where that is to spare, saves a search for the leanest
      // window.
      share = std::max(share,
                       fit(kernels_.doubles, utterance).bytes(budget < 2 * share ? 0 : 2 * share));
    }
    if (share + other_bytes() > call_.context().memory_limit) fail_for_memory(utterances);
    return share;
  }

  void fail_for_memory(const std::vector<Utterance>& utterances) const {
    const auto least = [&](const Utterance& utterance) {
      return std::max(fit(first_solver(utterance), utterance).bytes(0),
                      fit(kernels_.doubles, utterance).bytes(0));
    };
    const Utterance largest = std::ranges::max(utterances, {}, least);
    call_.require_memory(least(largest) + other_bytes(), [&] {
      return message("utterance ", caller_.first_utterance + largest.index, ", with ",
                     largest.frames, " frames and ", largest.labels, " labels,");
    });
  }

  Outcome solve(const Utterance& utterance, void* workspace, std::int64_t bytes,
                Worker& worker) const {
    const auto attempt = [&](const Kernels::Solver& solver) {
      const Fit needs = fit(solver, utterance);
      return solver.solve(problem_, needs.needs_occupancy ? results_ : Results{}, utterance,
                          needs.window(bytes), workspace, worker);
    };
    const Outcome outcome = attempt(first_solver(utterance));
    return outcome.status == Status::imprecise ? attempt(kernels_.doubles) : outcome;
  }

  /// Writes all that the solver did not, but for the loss.
  void record(const Utterance& utterance, const Outcome& outcome, Worker& worker) const {
    const bool is_ok = outcome.status == Status::ok;
    if (const Tape& tape = results_.tape; tape.index != nullptr) {
      const std::int64_t class_count = is_ok ? utterance.class_count : 0;
      tape.header(utterance.index) = {outcome.status, static_cast<std::int32_t>(utterance.frames),
                                      static_cast<std::int32_t>(utterance.labels),
                                      static_cast<std::int32_t>(class_count)};
      std::copy_n(utterance.classes, class_count, tape.classes(utterance.index));
    }
    for (auto frame = is_ok ? utterance.frames : 0; frame < results_.gradient.shape[1]; ++frame) {
      kernels_.fill_row(results_.gradient, utterance.index, frame,
                        filler(outcome.status, utterance.frames, frame, 1));
      worker.advance(1 + problem_.classes() / 8);
    }
  }

  const Call& call_;
  const Problem& problem_;
  const Results& results_;
  Caller caller_;
  const Kernels& kernels_;
};

}  // namespace

void forward_cpu(const Call& call, const Problem& problem, const Batch& batch,
                 const Results& results, const Caller& caller) {
  advise_huge_pages(results.gradient);
  const Utterances utterances(problem, batch);
  Forward(call, problem, results, caller).run(utterances.all());
}

void backward_cpu(const Call& call, const Backward& backward) {
  const Dims<3>& shape = backward.gradient.shape;
  const std::int64_t rows = shape[0] * shape[1];
  const std::int64_t work_of_row = 16 + shape[2] / 4 + backward.tape.width / 2;
  const double total_work = static_cast<double>(rows) * static_cast<double>(work_of_row);
  // Large enough that two threads seldom wait for the same huge page to be cleared.
  const std::int64_t rows_per_task = std::clamp<std::int64_t>(
      ceil_div(rows, std::int64_t{4} * call.threads()), 1, ceil_div(1 << 21, shape[2]));
  const std::int64_t tasks = ceil_div(rows, rows_per_task);
  const auto& kernels = active_kernels<Kernels>();
  advise_huge_pages(backward.gradient);
  parallel_for(call, useful_workers(call, tasks, total_work), tasks, total_work,
               [&](std::int64_t task, Worker& worker) {
                 const std::int64_t first = task * rows_per_task;
                 const std::int64_t last = std::min(rows, first + rows_per_task);
                 kernels.write_gradient(backward, first, last);
                 worker.advance((last - first) * work_of_row);
               });
}

}  // namespace pathsum::detail::ctc
