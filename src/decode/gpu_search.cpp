#include "decode/gpu_search.h"

#include <deque>

#include "core/host_copies.h"
#include "core/isa.h"
#include "core/strides.h"
#include "core/workspace.h"
#include "decode/gpu_copy.h"
#include "decode/gpu_room.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kTransfers = "what goes to and from the GPU";

template <class T>
void copy_items(T* to, const T* from, std::int64_t count, const Call& call, Device device) {
  gpu::copy_and_wait(to, from, count * sizeof(T), device, call.context().stream);
}

class Waves {
 public:
  Waves(const Call& call, const Setup& setup, std::span<const Chunk> chunks, Device device,
        const GpuEvents& events)
      : call_(call), setup_(setup), chunks_(chunks), device_(device), events_(events) {
    for (std::int64_t at = 0; at < std::ssize(chunks); ++at)
      waiting_.push_back({at, chunks[at].scores});
    // A GPU starts its blocks in order, so the longest should not come last.
    std::ranges::sort(waiting_, {},
                      [](const Job& job) { return std::pair(-job.rest.shape[0], job.chunk); });
  }

  void run() {
    while (!waiting_.empty()) {
      const Context& context = call_.context();
      if (context.stop.stop_requested()) throw Cancelled();
      if (context.progress && !jobs_.empty())
        context.progress(1 - static_cast<double>(waiting_.size()) /
                                 static_cast<double>(chunks_.size()));
      if (waiting_.front().rest.shape[0] == 0) {
        jobs_.assign(waiting_.begin(), waiting_.end());
        waiting_.clear();
        outcomes_.assign(jobs_.size(), {});
      } else {
        choose_jobs();
        search();
      }
      absorb();
    }
  }

 private:
  struct Job {
    std::int64_t chunk;
    Matrix rest;
    Room asked = {};
    Room room = {};
    bool can_grow = false;
    HotwordView hotwords = {};  ///< on the GPU
  };

  Utterance& utterance_of(const Job& job) const { return *chunks_[job.chunk].utterance; }

  void choose_jobs() {
    const std::int64_t limit = call_.context().memory_limit;
    jobs_.clear();
    for (std::int64_t bytes = kWaveOverhead; !waiting_.empty(); waiting_.pop_front()) {
      Job job = waiting_.front();
      if (job.rest.shape[0] == 0) break;
      Utterance& utterance = utterance_of(job);
      const Search& search = utterance.search();
      const Room largest =
          largest_room(call_, std::min(limit, utterance.budget().call().context().memory_limit),
                       job.rest.shape[1], search.pruning().max_active);
      job.asked.offers =
          std::max(utterance.offers_on_gpu, static_cast<std::int32_t>(search.runner_count()));
      job.room = room_for(search.pruning(), job.rest.shape[0], job.asked, largest);
      job.can_grow = job.room.offers < largest.offers;
      bytes += bytes_for(job.room, job.rest.shape);
      if (bytes > limit && !jobs_.empty()) break;
      jobs_.push_back(job);
    }
  }

  /// What the host sends, in one copy.
  struct Sent {
    unsigned long long* output_used;
    Errand* errands;
    Runner* runners;
  };

  Sent lay_out_sent(Arena& arena) const {
    std::int64_t runners = 0;
    for (const Job& job : jobs_) runners += utterance_of(job).search().runner_count();
    return {arena.take<unsigned long long>(1), arena.take<Errand>(std::ssize(jobs_)),
            arena.take<Runner>(runners)};
  }

  HotwordView hotwords_of(const Job& job) const {
    const HotwordAutomaton* hotwords = utterance_of(job).request().hotwords.get();
    if (hotwords == nullptr) return {};
    return copy_on_gpu<HotwordView>(*hotwords, hotwords->gpu_copies, "the hotwords", call_,
                                    device_);
  }

  /// A search may have been fed on the host, or with a higher limit. This cannot be undone, so it
  /// comes after every allocation on the GPU.
  void drop_runners_without_room() {
    for (const Job& job : jobs_) {
      Search& search = utterance_of(job).search();
      if (search.runner_count() <= job.room.runners) continue;
      if (events_.on_change) events_.on_change();
      search.keep_best(job.room.runners);
    }
  }

  Errand errand_for(const Job& job, std::span<const Runner> runners, Arena& arena) const {
    Utterance& utterance = utterance_of(job);
    return {.scores = job.rest,
            .from_logits = utterance.request().options.from_logits,
            .is_last = events_.on_closed != nullptr,
            .can_grow = job.can_grow,
            .frames_before = utterance.search().frames(),
            .runners = runners,
            .pruning = utterance.search().pruning(),
            .hotwords = job.hotwords,
            .room = job.room,
            .arrays = lay_out(arena, job.room, job.rest.shape)};
  }

  /// One launch, and three waits.
  void search() {
    const Model& model = *setup_.model;
    const auto& tables =
        copy_on_gpu<Tables>(model, model.gpu_copies, "the decoder", call_, device_);
    std::int64_t bytes = kWaveOverhead - Workspace::kOverhead;
    std::int64_t most_output = 0;
    for (Job& job : jobs_) {
      job.hotwords = hotwords_of(job);
      bytes += bytes_for(job.room, job.rest.shape);
      most_output += most_output_bytes(job.room);
    }
    const Workspace workspace(call_, bytes, device_);
    drop_runners_without_room();
    Arena arena(workspace.data());
    const Sent there = lay_out_sent(arena);
    std::vector<std::byte> staged(arena.used());
    Arena staging(staged.data());
    const Sent here = lay_out_sent(staging);
    for (std::size_t at = 0, first = 0; at < jobs_.size(); ++at) {
      const Search& search = utterance_of(jobs_[at]).search();
      const auto count = static_cast<std::size_t>(search.runner_count());
      search.list_runners({here.runners + first, count});
      here.errands[at] = errand_for(jobs_[at], {there.runners + first, count}, arena);
      first += count;
    }
    const Wave wave{tables,
                    setup_.settings,
                    {there.errands, jobs_.size()},
                    arena.take<Outcome>(std::ssize(jobs_)),
                    arena.take<std::byte>(most_output),
                    there.output_used};
    copy_items(workspace.data(), staged.data(), std::ssize(staged), call_, device_);
    launch_wave(wave, device_, call_.context().stream);

    outcomes_.resize(jobs_.size());
    copy_items(outcomes_.data(), wave.outcomes, std::ssize(jobs_), call_, device_);
    std::int64_t used = 0;
    for (const Outcome& each : outcomes_)
      used += output_bytes(each.runners, each.new_nodes, each.links);
    output_.resize_uninitialised(used);
    copy_items(output_.data(), wave.output, used, call_, device_);
  }

  Leg leg_of(const Outcome& outcome) const {
    const std::byte* next = output_.data() + outcome.offset;
    const auto take = [&]<class T>(std::span<const T>& items, std::size_t count) {
      items = {reinterpret_cast<const T*>(next), count};
      next += items.size_bytes();
    };
    Leg leg{{}, {}, {}, outcome.frames, outcome.is_tightened, outcome.has_passed_over};
    take(leg.runners, outcome.runners);
    take(leg.new_nodes, outcome.new_nodes);
    take(leg.links, outcome.links);
    return leg;
  }

  void absorb() {
    if (events_.on_change) events_.on_change();
    std::vector<Matrix> searched;
    HostCopies copies;
    for (std::size_t at = 0; at < jobs_.size(); ++at) {
      const Matrix scores = slice(jobs_[at].rest, 0, 0, outcomes_[at].frames);
      searched.push_back(utterance_of(jobs_[at]).keeps_scores()
                             ? copies.of(scores, call_.context().stream)
                             : scores);
    }
    const std::int64_t count = std::ssize(jobs_);
    const double work = 2 * static_cast<double>(output_.size());
    parallel_for(call_, useful_workers(call_, count, work), count, work,
                 [&](std::int64_t at, Worker& worker) {
                   Utterance& utterance = utterance_of(jobs_[at]);
                   const Task task(utterance.budget(), worker);
                   if (outcomes_[at].stop == Stop::at_positive_cycle)
                     Search::fail_for_positive_cycle(task);
                   utterance.absorb(leg_of(outcomes_[at]), searched[at], task);
                   if (outcomes_[at].stop == Stop::at_end && events_.on_closed)
                     utterance.close(task);
                 });

    std::vector<std::int64_t> closed;
    for (std::size_t at = jobs_.size(); at-- > 0;) {
      if (outcomes_[at].stop == Stop::at_end) {
        closed.push_back(jobs_[at].chunk);
      } else {
        resume(jobs_[at], outcomes_[at]);
      }
    }
    if (events_.on_closed) events_.on_closed(closed);
  }

  /// With more of what ran out. It goes first, so that few are ever half done.
  void resume(Job job, const Outcome& outcome) {
    job.rest = slice(job.rest, 0, outcome.frames, job.rest.shape[0] - outcome.frames);
    if (outcome.stop == Stop::for_offers) {
      utterance_of(job).offers_on_gpu = 8 * job.room.offers;
    } else {
      job.asked.links = 4 * job.room.links;
    }
    waiting_.push_front(job);
  }

  const Call& call_;
  const Setup& setup_;
  std::span<const Chunk> chunks_;
  Device device_;
  const GpuEvents& events_;

  std::deque<Job> waiting_;  ///< those with no frames last
  std::vector<Job> jobs_;
  std::vector<Outcome> outcomes_;
  Budget budget_{call_};
  Buffer<std::byte> output_{budget_, kTransfers};
};

/// Gives each one's first bad frame, or -1.
std::vector<std::int32_t> find_bad_frames(const Call& call, std::span<const Chunk> chunks,
                                          Device device) {
  const std::int64_t count = std::ssize(chunks);
  std::vector<Matrix> scores;
  for (const Chunk& chunk : chunks) scores.push_back(chunk.scores);
  const auto lay_out_check = [&](Arena&& arena) {
    return std::tuple{arena.take<Matrix>(count), arena.take<std::int32_t>(count), arena.used()};
  };
  const Workspace workspace(call, std::get<2>(lay_out_check(Arena())), device);
  const auto [sent, found, bytes] = lay_out_check(Arena(workspace.data()));
  copy_items(sent, scores.data(), count, call, device);
  launch_check({sent, scores.size()}, found, device, call.context().stream);
  std::vector<std::int32_t> bad_frames(count);
  copy_items(bad_frames.data(), found, count, call, device);
  return bad_frames;
}

}  // namespace

std::optional<Device> gpu_to_search_on(std::span<const Matrix> scores) {
  if (scores.empty() || !scores[0].device.is_cuda() || reference_is_active()) return std::nullopt;
  const bool is_shared = std::ranges::all_of(
      scores, [&](const Matrix& each) { return each.device == scores[0].device; });
  return is_shared ? std::optional(scores[0].device) : std::nullopt;
}

void check_on_gpu(const Call& call, std::span<const Chunk> chunks, Device device) {
  check_room(call, call.context().memory_limit, chunks[0].scores.shape[1]);
  const std::size_t most = call.context().memory_limit / (2 * sizeof(Matrix));
  for (std::size_t first = 0; first < chunks.size(); first += most) {
    const auto some = chunks.subspan(first, std::min(most, chunks.size() - first));
    const std::vector<std::int32_t> bad_frames = find_bad_frames(call, some, device);
    for (std::size_t at = 0; at < some.size(); ++at) {
      if (bad_frames[at] < 0) continue;
      HostCopies copies;
      const Matrix row =
          copies.of(slice(some[at].scores, 0, bad_frames[at], 1), call.context().stream);
      some[at].utterance->refuse_frame(row, 0, bad_frames[at], call);
    }
  }
}

void feed_on_gpu(const Call& call, const Setup& setup, std::span<const Chunk> chunks, Device device,
                 const GpuEvents& events) {
  Waves(call, setup, chunks, device, events).run();
}

}  // namespace pathsum::detail::decode
