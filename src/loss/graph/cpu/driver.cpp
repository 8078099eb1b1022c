// Graph sums on the CPU: groups the utterances, fits them to the memory limit, and shares them
// between threads. Nothing that changes a result depends on the number of threads.
#include <algorithm>
#include <vector>

#include "core/isa.h"
#include "core/workspace.h"
#include "loss/graph/backends.h"
#include "loss/graph/cpu/kernels.h"
#include "loss/graph/cpu/team.h"
#include "loss/graph/terms.h"

namespace pathsum::detail::graph {
namespace {

/// A larger trellis is checkpointed whatever the limit, as are several that add up to more than
/// four times this.
constexpr std::int64_t kLargestWholeTrellis = std::int64_t{64} << 20;
/// Fewer utterances than this are faster one at a time than in the lanes of a vector.
constexpr std::int64_t kLeastTogether = 3;

std::int64_t doubles(std::int64_t count) {
  return round_up(count * std::int64_t{sizeof(double)}, kArenaAlignment);
}

/// What every part of a call needs.
struct Setting {
  const Call& call;
  const Problem& problem;
  const Work& work;
  const Kernels& kernels = active_kernels<Kernels>();

  std::int64_t frames(std::int64_t utterance) const { return (*work.frames.on_host)[utterance]; }
  std::int64_t limit() const {
    return call.context().memory_limit - work.held_bytes - 2 * Workspace::kOverhead;
  }
  void require(std::int64_t bytes, const PlanView& plan, std::int64_t frame_count) const {
    call.require_memory(bytes + work.held_bytes + 2 * Workspace::kOverhead,
                        [&] { return describe_sum(plan, frame_count); });
  }

  Tier first(const PlanView& plan) const {
    return reference_is_active() ? last_tier(problem) : first_tier(problem, plan);
  }
  TrellisBytes trellis(Tier tier, const PlanView& plan, int width, std::int64_t frame_count) const {
    return {tier, plan, width, frame_count, problem.needs_derivatives()};
  }
  std::int64_t count_bytes(const PlanView& plan) const {
    return problem.needs_counts() ? doubles(plan.backward.slot_count) : 0;
  }
  double* counts_at(std::byte* memory) const {
    return problem.needs_counts() ? reinterpret_cast<double*>(memory) : nullptr;
  }

  /// For one utterance by itself in each of its tiers, with its trellis whole if that fits
  /// `budget`.
  std::int64_t bytes_alone(const PlanView& plan, std::int64_t frame_count,
                           std::int64_t budget) const {
    std::int64_t most = 0;
    for (Tier tier = first(plan); tier <= last_tier(problem); tier = next(tier)) {
      const TrellisBytes bytes = trellis(tier, plan, 1, frame_count);
      const std::int64_t fixed = weight_bytes(tier, plan) + count_bytes(plan);
      most = std::max(most, fixed + bytes(bytes.within(budget - fixed).window));
    }
    return most;
  }
};

double work_of(const PlanView& plan, std::int64_t frames) {
  return static_cast<double>(frames + 1) *
         (plan.backward.slot_count / 4.0 + plan.padded_classes + 200);
}

/// The utterances share the weights, and are summed side by side.
class SharedGraph : Setting {
 public:
  explicit SharedGraph(const Setting& setting)
      : Setting(setting),
        plan_(work.plan(0)),
        lasting_bytes_(doubles(plan_.term_count) * (problem.needs_counts() ? 2 : 1) +
                       count_bytes(plan_)) {}

  void run() {
    std::vector<Member> members(problem.batch());
    for (std::int64_t at = 0; at < problem.batch(); ++at) members[at] = {at, frames(at)};
    std::ranges::sort(members, {}, [](const Member& member) {
      return std::pair(-member.frames, member.utterance);
    });
    // Whether a call fits must not depend on which tiers its scores turn out to need.
    const std::int64_t longest = members.front().frames;
    require(lasting_bytes_ + bytes_alone(plan_, longest, 0), plan_, longest);

    const Workspace workspace(call, lasting_bytes_, Device::cpu());
    Arena arena(workspace.data());
    values_ = arena.take<double>(plan_.term_count);
    shifts_ = evaluate(OneThread(), plan_, problem.parameters, problem.semiring, values_);
    if (problem.needs_counts()) {
      slot_counts_ = arena.take<double>(plan_.backward.slot_count);
      std::fill_n(slot_counts_, plan_.backward.slot_count, 0);
    }
    for (Tier tier = first(plan_); !members.empty(); tier = next(tier)) {
      members = run_tier(tier, members);
    }
    if (!problem.needs_counts()) return;
    auto* term_counts = arena.take<double>(plan_.term_count);
    count_terms(OneThread(), plan_, values_, problem.semiring, slot_counts_, term_counts);
    add_to_parameters(OneThread(), plan_, term_counts, problem.parameter_gradient);
  }

 private:
  struct Group {
    Kernels::Solver solver;
    std::vector<Member> members;  ///< `solver.width` of them, the longest first
    TrellisBytes bytes;
  };

  std::vector<Group> groups_of(Tier tier, std::span<const Member> members,
                               std::int64_t room) const {
    std::vector<Group> groups;
    while (!members.empty()) {
      const auto group_with = [&](const Kernels::Solver& solver) {
        const auto some = members.first(std::min<std::size_t>(solver.width, members.size()));
        return Group{solver,
                     {some.begin(), some.end()},
                     trellis(tier, plan_, solver.width, members[0].frames)};
      };
      const Group together = group_with(kernels.of(tier).together);
      const bool is_worth_it = std::ssize(together.members) >=
                               std::min<std::int64_t>(kLeastTogether, together.solver.width);
      const bool fits = together.solver.width > 0 && is_worth_it && together.bytes.least() <= room;
      Group& group = groups.emplace_back(fits ? together : group_with(kernels.of(tier).alone));
      members = members.subspan(group.members.size());
      group.members.resize(group.solver.width);
    }
    return groups;
  }

  /// Gives those that must be redone.
  std::vector<Member> run_tier(Tier tier, std::span<const Member> members) {
    const std::int64_t shared_bytes = weight_bytes(tier, plan_);
    const std::int64_t room = limit() - lasting_bytes_ - shared_bytes;
    const std::int64_t counts = count_bytes(plan_);
    std::vector<Group> groups = groups_of(tier, members, room - counts);
    const std::int64_t group_count = std::ssize(groups);
    double total_work = 0;
    for (const Group& group : groups) {
      total_work += work_of(plan_, group.members[0].frames) * group.solver.width;
    }
    int workers = useful_workers(call, group_count, total_work);
    const std::int64_t budget = std::min(
        {kLargestWholeTrellis, 4 * kLargestWholeTrellis / workers, room / workers - counts});
    std::int64_t share = 1;
    for (const Group& group : groups) {
      share = std::max(share, counts + group.bytes(group.bytes.within(budget).window));
    }
    workers = static_cast<int>(std::clamp<std::int64_t>(room / share, 1, workers));

    const Workspace workspace(call, shared_bytes + workers * share, Device::cpu());
    kernels.of(tier).fill_weights(plan_, values_, shifts_, workspace.data());
    const auto memory = [&](std::int64_t place) {
      return workspace.data() + shared_bytes + place * share;
    };
    // Counts are added up in the groups' order, so each wave of groups waits for that.
    const std::int64_t wave = problem.needs_counts() ? workers : group_count;
    for (std::int64_t done = 0; done < group_count; done += wave) {
      const std::int64_t size = std::min(wave, group_count - done);
      parallel_for(call, workers, size, total_work, [&](std::int64_t at, Worker& worker) {
        solve(groups[done + at], workspace.data(),
              memory(problem.needs_counts() ? at : worker.index()), share, worker);
      });
      for (std::int64_t at = 0; problem.needs_counts() && at < size; ++at) {
        std::transform(slot_counts_, slot_counts_ + plan_.backward.slot_count,
                       counts_at(memory(at)), slot_counts_, std::plus());
      }
    }

    std::vector<Member> imprecise;
    for (const Group& group : groups) {
      for (const Member& member : group.members) {
        if (member.status == Status::imprecise)
          imprecise.push_back({member.utterance, member.frames});
      }
    }
    return imprecise;
  }

  void solve(Group& group, const void* weights, std::byte* memory, std::int64_t bytes,
             Worker& worker) const {
    const std::int64_t counts = count_bytes(plan_);
    const auto attempt = [&](std::vector<Member>& members) {
      group.solver.solve(problem, plan_, {weights, shifts_}, group.bytes.within(bytes - counts),
                         memory + counts, counts_at(memory), members.data(), worker);
    };
    attempt(group.members);
    const auto spoils = [](const Member& member) { return member.status >= Status::undefined; };
    if (!problem.needs_counts() || std::ranges::none_of(group.members, spoils)) return;
    // One that failed may have spoilt the counts. Only a NaN that is wanted should.
    std::vector<Member> others;
    for (const Member& member : group.members) {
      const bool stays = member.status == Status::ok || (member.status == Status::undefined &&
                                                         problem.weight(member.utterance) != 0);
      others.push_back(stays ? Member{member.utterance, member.frames} : Member{});
    }
    if (std::ranges::any_of(others, [](const Member& member) { return member.frames >= 0; })) {
      attempt(others);
    } else {
      std::fill_n(counts_at(memory), plan_.backward.slot_count, 0);
    }
  }

  const PlanView& plan_;
  std::int64_t lasting_bytes_;
  double* values_ = nullptr;
  Shifts shifts_{};
  double* slot_counts_ = nullptr;
};

/// Each utterance is a task of its own.
class OwnGraphs : Setting {
 public:
  explicit OwnGraphs(const Setting& setting) : Setting(setting) {}

  void run() const {
    // Parameters may be shared, so their counts are kept until they can be added in order.
    std::vector<std::int64_t> count_starts{0};
    double total_work = 0;
    for (std::int64_t at = 0; at < problem.batch(); ++at) {
      const PlanView& plan = work.plan(at);
      count_starts.push_back(count_starts.back() + (problem.needs_counts() ? plan.term_count : 0));
      total_work += 4 * work_of(plan, frames(at));
    }
    const std::int64_t lasting_bytes = doubles(count_starts.back());
    const std::int64_t room = limit() - lasting_bytes;
    int workers = useful_workers(call, problem.batch(), total_work);
    std::int64_t share = 1;
    std::int64_t largest = 0;
    for (std::int64_t at = 0; at < problem.batch(); ++at) {
      const PlanView& plan = work.plan(at);
      const std::int64_t values = doubles(plan.term_count);
      const std::int64_t budget = std::min(kLargestWholeTrellis / 4, room / workers - values);
      const std::int64_t bytes = values + bytes_alone(plan, frames(at), budget);
      if (bytes > share) largest = at;
      share = std::max(share, bytes);
    }
    require(lasting_bytes + share, work.plan(largest), frames(largest));
    workers = static_cast<int>(std::clamp<std::int64_t>(room / share, 1, workers));

    const Workspace workspace(call, lasting_bytes + workers * share, Device::cpu());
    auto* term_counts = reinterpret_cast<double*>(workspace.data());
    parallel_for(call, workers, problem.batch(), total_work, [&](std::int64_t at, Worker& worker) {
      solve(at, workspace.data() + lasting_bytes + worker.index() * share, share,
            term_counts + count_starts[at], worker);
    });
    for (std::int64_t at = 0; problem.needs_counts() && at < problem.batch(); ++at) {
      add_to_parameters(OneThread(), work.plan(at), term_counts + count_starts[at],
                        problem.parameter_gradient);
    }
  }

 private:
  void solve(std::int64_t utterance, std::byte* memory, std::int64_t bytes, double* term_counts,
             Worker& worker) const {
    const PlanView& plan = work.plan(utterance);
    auto* values = reinterpret_cast<double*>(memory);
    double* counts = counts_at(memory + doubles(plan.term_count));
    std::byte* weights = memory + doubles(plan.term_count) + count_bytes(plan);
    const Shifts shifts = evaluate(OneThread(), plan, problem.parameters, problem.semiring, values);
    for (Tier tier = first(plan);; tier = next(tier)) {
      std::byte* rest = weights + weight_bytes(tier, plan);
      const Extent extent = trellis(tier, plan, 1, frames(utterance)).within(memory + bytes - rest);
      Member member{utterance, frames(utterance)};
      kernels.of(tier).fill_weights(plan, values, shifts, weights);
      kernels.of(tier).alone.solve(problem, plan, {weights, shifts}, extent, rest, counts, &member,
                                   worker);
      if (member.status != Status::imprecise) break;
    }
    if (counts != nullptr)
      count_terms(OneThread(), plan, values, problem.semiring, counts, term_counts);
  }
};

}  // namespace

void sum_cpu(const Call& call, const Problem& problem, const Work& work) {
  for (std::int64_t at = 0;
       problem.clears_parameter_gradient && at < problem.parameter_gradient.size(); ++at) {
    store_real(problem.parameter_gradient, at, 0);
  }
  if (problem.batch() == 0) return;
  advise_huge_pages(problem.gradient);
  const Setting setting{call, problem, work};
  work.is_shared() ? SharedGraph(setting).run() : OwnGraphs(setting).run();
}

}  // namespace pathsum::detail::graph
