// `Decoder` and `Hotwords`: validating, and sharing a batch's utterances between threads or a GPU's
// blocks.
#include "pathsum/decoder.h"

#include <deque>

#include "core/text.h"
#include "decode/access.h"
#include "decode/gpu_search.h"
#include "fsa/operation.h"
#include "loss/batch.h"

namespace pathsum {
namespace detail::decode {
namespace {

/// Gets each utterance once it is closed, and gets it again if that throws a LimitError.
using Collect = std::function<void(std::int64_t at, Utterance&, const Task&)>;

void search_on_host(const Call& call, const Request& request, std::span<const Matrix> given,
                    const Collect& collect) {
  HostCopies copies;
  std::vector<Matrix> utterances;
  double work = 0;
  for (const Matrix& scores : given) {
    utterances.push_back(copies.of(scores, call.context().stream));
    work += work_to_search(scores);
  }
  Budget budget(call);
  for_each_member(budget, std::ssize(utterances), false, work,
                  [&](std::int64_t at, const Task& task) {
                    Utterance utterance(request, task);
                    utterance.number = at;
                    utterance.feed(utterances[at], task);
                    utterance.close(task);
                    collect(at, utterance, task);
                  });
}

void search_on_gpu(const Call& call, const Request& request, std::span<const Matrix> given,
                   Device device, const Collect& collect) {
  // A budget for each, since one's beam must not depend on its batch-mates.
  std::deque<Budget> budgets;
  std::vector<std::optional<Utterance>> utterances(given.size());
  std::vector<Chunk> chunks;
  parallel_for(call, 1, std::ssize(given), 0, [&](std::int64_t at, Worker& worker) {
    Utterance& utterance =
        utterances[at].emplace(request, Task(budgets.emplace_back(call), worker));
    utterance.number = at;
    chunks.push_back({&utterance, given[at]});
  });
  check_on_gpu(call, chunks, device);

  Budget shared(call);
  const auto on_closed = [&](std::span<const std::int64_t> closed) {
    double work = 0;
    for (const std::int64_t at : closed)
      work += (request.keeps_lattice ? 1000 : 20) * static_cast<double>(given[at].shape[0]);
    for_each_member(shared, std::ssize(closed), false, work,
                    [&](std::int64_t at, const Task& task) {
                      collect(closed[at], *chunks[closed[at]].utterance, task);
                      utterances[closed[at]].reset();
                    });
  };
  feed_on_gpu(call, *request.setup, chunks, device, {.on_closed = on_closed});
}

void search_each(const Call& call, const Request& request, std::span<const Matrix> given,
                 const Collect& collect) {
  for (const Matrix& scores : given) request.check(call, scores);
  if (!given.empty()) request.warn_if_not_normalised(call, given.front());
  if (const std::optional<Device> device = gpu_to_search_on(given)) {
    search_on_gpu(call, request, given, *device, collect);
  } else {
    search_on_host(call, request, given, collect);
  }
}

constexpr const char* kDecode = "Decoder.decode";
constexpr const char* kLattices = "Decoder.lattices";

}  // namespace

std::vector<Matrix> utterances_of(const Call& call, const Decoder& decoder, const Scores& scores,
                                  const std::optional<Vector>& lengths) {
  check_scores(call, scores);
  Access::setup_of(decoder)->model->check_classes(scores.shape[2], call);
  Fetcher fetch(call, scores.device, true);
  const Counts frames = read_frame_counts(call, scores, lengths, fetch);
  std::vector<Matrix> utterances;
  for (const std::int32_t count : frames.on_host.value()) {
    utterances.push_back(utterance_of(scores, std::ssize(utterances), count));
  }
  return utterances;
}

Decoder::Results decode_each(const Decoder& decoder, std::span<const Matrix> utterances,
                             const DecodeOptions& options, const Context& context) {
  const Call call(kDecode, context);
  Decoder::Results results(utterances.size());
  search_each(call, Request(call, decoder, options, false), utterances,
              [&](std::int64_t at, const Utterance& utterance, const Task& task) {
                results[at] = utterance.best(task);
              });
  return results;
}

std::vector<Lattice> lattice_of_each(const Decoder& decoder, std::span<const Matrix> utterances,
                                     const DecodeOptions& options, const Context& context) {
  const Call call(kLattices, context);
  std::vector<Lattice> lattices(utterances.size(), Access::blank_lattice());
  search_each(call, Request(call, decoder, options, true), utterances,
              [&](std::int64_t at, Utterance& utterance, const Task&) {
                lattices[at] = Access::lattice_of(utterance.take_lattice());
              });
  return lattices;
}

}  // namespace detail::decode

using namespace detail;
using namespace detail::decode;

Hotwords::Hotwords(std::vector<Hotword> hotwords) {
  const Context context;
  const Call call("hotwords", context);
  for (const auto& [text, boost] : hotwords) {
    if (!is_utf8(text)) call.fail(in_quotes(text), " is not UTF-8");
    if (!(std::abs(boost) <= 1e9))
      call.fail(in_quotes(text), " has the boost ", boost, ", but it must be from -1e9 to 1e9");
  }
  if (hotwords.empty()) return;
  auto list = std::make_shared<HotwordList>();
  list->hotwords = std::move(hotwords);
  list_ = std::move(list);
}

Decoder::Decoder(const DecoderParts& parts, const DecoderOptions& options, const Context& context) {
  const Call call("Decoder", context);
  if (parts.graph && parts.lm)
    call.fail(
        "give a graph or a language model, not both; Lattice.rescore replaces a graph's scores");
  const auto model = make_model(parts, call);
  setup_ = std::make_shared<const Setup>(model, Settings::defaults_for(*model).with(options, call));
}

const DecoderParts& Decoder::parts() const { return setup_->model->parts; }

DecoderOptions Decoder::options() const {
  const Settings& now = setup_->settings;
  return {now.lm_weight, now.word_score,   now.unknown_score, now.unknown_letter_score,
          now.beam,      now.lattice_beam, now.max_active,    now.semiring};
}

Decoder Decoder::with_options(const DecoderOptions& options) const {
  const Context context;
  return Access::decoder_of(setup_->model,
                            setup_->settings.with(options, Call("Decoder", context)));
}

Decoder::Results Decoder::decode(const Scores& scores, const std::optional<Vector>& lengths,
                                 const DecodeOptions& options, const Context& context) const {
  return decode_each(*this, utterances_of(Call(kDecode, context), *this, scores, lengths), options,
                     context);
}

std::vector<Lattice> Decoder::lattices(const Scores& scores, const std::optional<Vector>& lengths,
                                       const DecodeOptions& options, const Context& context) const {
  return lattice_of_each(*this, utterances_of(Call(kLattices, context), *this, scores, lengths),
                         options, context);
}

}  // namespace pathsum
