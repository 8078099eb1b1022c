// `Stream`: an utterance that outlives the calls that feed it.
#include "core/host_copies.h"
#include "decode/access.h"
#include "decode/utterance.h"

namespace pathsum {
namespace detail::decode {

class StreamState {
 public:
  StreamState(const Call& call, const Decoder& decoder, const DecodeOptions& options)
      : limits_{.memory_limit = call.context().memory_limit},
        holder_("Stream", limits_),
        budget_(holder_),
        request_(call, decoder, options, false) {
    run(call, [&](const Task& task) { utterance_.emplace(request_, std::nullopt, task); });
  }

  void feed(const Call& call, const Matrix& chunk) {
    check_open(call);
    request_.check(call, chunk);
    HostCopies copies;
    const Matrix scores = copies.of(chunk, call.context().stream);
    run(call, [&](const Task& task) { utterance_->check_values(scores, task); });
    if (!std::exchange(has_frames_, has_frames_ || chunk.shape[0] > 0))
      request_.warn_if_not_normalised(call, scores);
    try {
      run(call, [&](const Task& task) { utterance_->feed(scores, task); });
    } catch (...) {
      utterance_.reset();
      throw;
    }
  }

  Hypothesis partial(const Call& call) const {
    check_open(call);
    return utterance_->partial();
  }

  std::vector<Hypothesis> finish(const Call& call) {
    check_open(call);
    Utterance utterance = std::move(*utterance_);
    utterance_.reset();
    std::vector<Hypothesis> hypotheses;
    run(call, [&](const Task& task) { hypotheses = std::move(utterance).finish(task); });
    return hypotheses;
  }

 private:
  void check_open(const Call& call) const {
    if (!utterance_)
      call.fail("the stream has been finished, or a call on it was stopped midway; start another");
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
  bool has_frames_ = false;
};

}  // namespace detail::decode

using detail::Call;
using detail::decode::StreamState;

Stream::Stream(std::unique_ptr<StreamState> state) : state_(std::move(state)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::feed(const Matrix& chunk, const Context& context) {
  state_->feed(Call("Stream.feed", context), chunk);
}

Hypothesis Stream::partial() const { return state_->partial(Call("Stream.partial", {})); }

std::vector<Hypothesis> Stream::finish(const Context& context) {
  return state_->finish(Call("Stream.finish", context));
}

Stream Decoder::stream(const DecodeOptions& options, const Context& context) const {
  return Stream(std::make_unique<StreamState>(Call("Decoder.stream", context), *this, options));
}

}  // namespace pathsum
