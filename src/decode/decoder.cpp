// `Decoder` and `Hotwords`: validating, and sharing a batch's utterances between threads.
#include "pathsum/decoder.h"

#include "core/text.h"
#include "decode/access.h"
#include "decode/utterance.h"
#include "fsa/operation.h"
#include "loss/batch.h"

namespace pathsum {
namespace detail::decode {
namespace {

/// `finish(utterance, task)` gives each result.
template <class Result, class Finish>
std::vector<Result> search_each(const Call& call, const Request& request,
                                std::span<const Matrix> given, Finish finish) {
  HostCopies copies;
  std::vector<Matrix> utterances;
  double work = 0;
  for (const Matrix& scores : given) {
    request.check(call, scores);
    utterances.push_back(copies.of(scores, call.context().stream));
    work += static_cast<double>(scores.shape[0]) * static_cast<double>(200 + scores.shape[1]);
  }
  if (!utterances.empty()) request.warn_if_not_normalised(call, utterances.front());

  std::vector<Result> results(utterances.size());
  Budget budget(call);
  for_each_member(budget, std::ssize(utterances), false, work,
                  [&](std::int64_t at, const Task& task) {
                    Utterance utterance(request, at, task);
                    utterance.feed(utterances[at], task);
                    results[at] = finish(std::move(utterance), task);
                  });
  return results;
}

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

constexpr const char* kDecode = "Decoder.decode";
constexpr const char* kLattices = "Decoder.lattices";

}  // namespace

Decoder::Results decode_each(const Decoder& decoder, std::span<const Matrix> utterances,
                             const DecodeOptions& options, const Context& context) {
  const Call call(kDecode, context);
  return search_each<std::vector<Hypothesis>>(
      call, Request(call, decoder, options, false), utterances,
      [](Utterance&& utterance, const Task& task) { return std::move(utterance).finish(task); });
}

std::vector<Lattice> lattice_of_each(const Decoder& decoder, std::span<const Matrix> utterances,
                                     const DecodeOptions& options, const Context& context) {
  const Call call(kLattices, context);
  return search_each<Lattice>(
      call, Request(call, decoder, options, true), utterances,
      [](Utterance&& utterance, const Task& task) {
        return Access::lattice_of(std::move(utterance).finish_lattice(task));
      });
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
