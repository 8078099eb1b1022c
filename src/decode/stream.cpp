// `Stream`: an utterance that outlives the calls that feed it.
#include <unordered_set>

#include "core/host_copies.h"
#include "decode/access.h"
#include "decode/gpu_search.h"

namespace pathsum {
namespace detail::decode {

class StreamState {
 public:
  StreamState(const Call& call, const Decoder& decoder, const DecodeOptions& options)
      : limits_{.memory_limit = call.context().memory_limit},
        holder_("Stream", limits_),
        budget_(holder_),
        request_(call, decoder, options, false) {
    run(call, [&](const Task& task) { utterance_.emplace(request_, task); });
  }

  const Setup& setup() const { return *request_.setup; }

  /// The streams must be distinct, and have one setup.
  static void feed(const Call& call, std::span<StreamState* const> streams,
                   std::span<const Matrix> given, bool are_numbered) {
    const std::optional<Device> device = gpu_to_search_on(given);
    HostCopies copies;
    std::vector<Chunk> chunks;
    for (std::int64_t at = 0; at < std::ssize(streams); ++at) {
      Utterance& utterance = streams[at]->open_utterance(call);
      streams[at]->request_.check(call, given[at]);
      utterance.check_shape(given[at].shape, call);
      utterance.number = are_numbered ? std::optional(at) : std::nullopt;
      chunks.push_back(
          {&utterance, device ? given[at] : copies.of(given[at], call.context().stream)});
    }
    if (device) {
      check_on_gpu(call, chunks, *device);
    } else {
      for_each_chunk(call, chunks, &Utterance::check_values);
    }
    warn_of_first_new(call, streams, chunks);

    bool has_changed = !device;
    try {
      if (device) {
        feed_on_gpu(call, streams[0]->setup(), chunks, *device, {[&] { has_changed = true; }});
      } else {
        for_each_chunk(call, chunks, &Utterance::feed);
      }
    } catch (...) {
      for (StreamState* stream : streams) {
        if (has_changed) stream->utterance_.reset();
      }
      throw;
    }
  }

  Hypothesis partial(const Call& call) { return open_utterance(call).partial(); }

  std::vector<Hypothesis> finish(const Call& call) {
    Utterance utterance = std::move(open_utterance(call));
    utterance_.reset();
    std::vector<Hypothesis> hypotheses;
    run(call, [&](const Task& task) {
      utterance.close(task);
      hypotheses = utterance.best(task);
    });
    return hypotheses;
  }

 private:
  Utterance& open_utterance(const Call& call) {
    if (!utterance_)
      call.fail("the stream has been finished, or a call on it was stopped midway; start another");
    return *utterance_;
  }

  static void for_each_chunk(const Call& call, std::span<const Chunk> chunks,
                             void (Utterance::*action)(const Matrix&, const Task&)) {
    double work = 0;
    for (const Chunk& chunk : chunks) work += work_to_search(chunk.scores);
    parallel_for(call, useful_workers(call, std::ssize(chunks), work), std::ssize(chunks), work,
                 [&](std::int64_t at, Worker& worker) {
                   Utterance& utterance = *chunks[at].utterance;
                   (utterance.*action)(chunks[at].scores, Task(utterance.budget(), worker));
                 });
  }

  /// Only one is looked at, since on a GPU that means waiting.
  static void warn_of_first_new(const Call& call, std::span<StreamState* const> streams,
                                std::span<const Chunk> chunks) {
    for (std::size_t at = 0; at < chunks.size(); ++at) {
      if (chunks[at].utterance->search().frames() > 0 || chunks[at].scores.shape[0] == 0) continue;
      streams[at]->request_.warn_if_not_normalised(call, chunks[at].scores);
      return;
    }
  }

  /// With the stream's budget, and the call's ways to be stopped.
  template <class Action>
  void run(const Call& call, Action action) {
    parallel_for(call, 1, 1, 0,
                 [&](std::int64_t, Worker& worker) { action(Task(budget_, worker)); });
  }

  Context limits_;
  Call holder_;
  Budget budget_;
  Request request_;
  std::optional<Utterance> utterance_;
};

constexpr const char* kFeed = "Decoder.feed";

void feed_each(const Decoder& decoder, std::span<Stream* const> streams,
               std::span<const Matrix> chunks, const Context& context) {
  const Call call(kFeed, context);
  if (streams.size() != chunks.size())
    call.fail("there are ", streams.size(), " streams, but ", chunks.size(), " chunks");
  std::vector<StreamState*> states;
  std::unordered_set<const StreamState*> seen;
  for (const Stream* stream : streams) {
    StreamState* state = stream == nullptr ? nullptr : Access::state_of(*stream);
    if (state == nullptr || &state->setup() != Access::setup_of(decoder).get())
      call.fail("stream ", states.size(), " was not started by this decoder");
    if (!seen.insert(state).second) call.fail("stream ", states.size(), " is given twice");
    states.push_back(state);
  }
  StreamState::feed(call, states, chunks, true);
}

}  // namespace detail::decode

using detail::Call;
using detail::decode::StreamState;

Stream::Stream(std::unique_ptr<StreamState> state) : state_(std::move(state)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::feed(const Matrix& chunk, const Context& context) {
  StreamState::feed(Call("Stream.feed", context), std::array{state_.get()}, {&chunk, 1}, false);
}

Hypothesis Stream::partial() const { return state_->partial(Call("Stream.partial", {})); }

std::vector<Hypothesis> Stream::finish(const Context& context) {
  return state_->finish(Call("Stream.finish", context));
}

Stream Decoder::stream(const DecodeOptions& options, const Context& context) const {
  return Stream(std::make_unique<StreamState>(Call("Decoder.stream", context), *this, options));
}

void Decoder::feed(std::span<Stream* const> streams, const Scores& chunks,
                   const std::optional<Vector>& lengths, const Context& context) const {
  using namespace detail::decode;
  feed_each(*this, streams, utterances_of(Call(kFeed, context), *this, chunks, lengths), context);
}

}  // namespace pathsum
