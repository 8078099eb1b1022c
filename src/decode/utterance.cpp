#include "decode/utterance.h"

#include <algorithm>
#include <cmath>

#include "core/isa.h"
#include "decode/access.h"
#include "decode/frame_rules.h"
#include "loss/batch.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kScores = "the scores that the log semiring needs";

double score_at(const Matrix& scores, std::int64_t frame, std::int64_t column) {
  return load_real(scores.data, scores.dtype,
                   frame * scores.strides[0] + column * scores.strides[1]);
}

/// Several at a time, so that no comparison waits for the one before. NaN counts as +inf.
float highest_of(std::span<const float> scores) {
  constexpr std::size_t kChains = 8;
  std::array<float, kChains> tops{};
  tops.fill(kImpossible);
  std::size_t at = 0;
  for (; at + kChains <= scores.size(); at += kChains) {
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      tops[chain] = max_of(min_of(scores[at + chain], kInfinity<float>), tops[chain]);
    }
  }
  for (; at < scores.size(); ++at) tops[0] = max_of(min_of(scores[at], kInfinity<float>), tops[0]);
  return std::ranges::max(tops);
}

}  // namespace

Request::Request(const Call& call, const Decoder& decoder, DecodeOptions given, bool wants_lattice)
    : setup(Access::setup_of(decoder)),
      options(std::move(given)),
      keeps_lattice(wants_lattice || options.nbest > 1 ||
                    setup->settings.semiring == Semiring::log) {
  check_nbest(call, "nbest", options.nbest);
  const HotwordList* list = Access::list_of(options.hotwords);
  if (list == nullptr) return;
  hotwords = list->automata.get<HotwordAutomaton>(setup->serial, [&] {
    return run_task(call, 0, [&](const Task& task) {
      return std::make_shared<const HotwordAutomaton>(list->hotwords, *setup, task);
    });
  });
}

void Request::check(const Call& call, const Matrix& scores) const {
  check_scores(call, {scores.data,
                      scores.dtype,
                      {1, scores.shape[0], scores.shape[1]},
                      {0, scores.strides[0], scores.strides[1]},
                      scores.device});
  setup->model->check_classes(scores.shape[1], call);
}

void Request::warn_if_not_normalised(const Call& call, const Matrix& scores) const {
  if (options.from_logits || setup->has_warned_of_scores) return;
  const char* warning = why_not_log_probabilities(scores, call.context().stream);
  if (warning != nullptr && !setup->has_warned_of_scores.exchange(true)) call.warn(warning);
}

Utterance::Utterance(const Request& request, const Task& task)
    : request_(request),
      budget_(task.budget()),
      search_(make_search(*request.setup, request.hotwords.get(), request.keeps_lattice, task)),
      keeps_scores_(request.setup->settings.semiring == Semiring::log || reference_is_active()),
      row_(task.budget(), "a frame"),
      all_scores_(task.budget(), kScores) {}

float Utterance::read_frame(const Matrix& scores, std::int64_t frame, std::int64_t ahead,
                            const Task& task) {
  const std::int64_t classes = scores.shape[1];
  row_.resize_uninitialised(classes);
  float* row = row_.data();
  visit_floating(scores.dtype, [&]<class Element>(Element) {
    const Element* first = static_cast<const Element*>(scores.data) + frame * scores.strides[0];
    const auto copy = [&](std::int64_t stride) {
      for (std::int64_t at = 0; at < classes; ++at)
        row[at] = static_cast<float>(to_real(first[at * stride]));
    };
    scores.strides[1] == 1 ? copy(1) : copy(scores.strides[1]);
  });
  const float top = highest_of(row_);
  if (top == kInfinity<float>) refuse_frame(scores, frame, ahead, task.call());
  if (!request_.options.from_logits || top == kImpossible) return top;
  double sum = 0;
  for (std::int64_t at = 0; at < classes; ++at) {
    row[at] -= top;
    sum += share_of_softmax(row[at]);
  }
  const auto normaliser = static_cast<float>(std::log(sum));
  for (std::int64_t at = 0; at < classes; ++at) row[at] -= normaliser;
  return 0 - normaliser;
}

void Utterance::refuse_frame(const Matrix& scores, std::int64_t frame, std::int64_t ahead,
                             const Call& call) const {
  std::int64_t column = 0;
  while (column + 1 < scores.shape[1] &&
         static_cast<float>(score_at(scores, frame, column)) < kInfinity<float>) {
    ++column;
  }
  call.fail(number ? message("utterance ", *number, ", ") : "", "frame ", search_->frames() + ahead,
            ", class ", column, " has the score ", score_at(scores, frame, column),
            ", but it must be -inf or finite in float32");
}

void Utterance::check_shape(const Dims<2>& shape, const Call& call) const {
  if (search_->frames() > 0 && shape[1] != classes_)
    call.fail("the chunk has ", shape[1], " classes, but those before it had ", classes_);
  if (shape[0] > Search::kMostFrames - search_->frames())
    call.fail<LimitError>("there can be at most ", Search::kMostFrames, " frames");
}

void Utterance::check_values(const Matrix& scores, const Task& task) {
  for (std::int64_t frame = 0; frame < scores.shape[0]; ++frame)
    read_frame(scores, frame, frame, task);
}

void Utterance::feed(const Matrix& scores, const Task& task) {
  classes_ = scores.shape[1];
  for (std::int64_t frame = 0; frame < scores.shape[0]; ++frame) {
    const float top = read_frame(scores, frame, 0, task);
    if (keeps_scores_) all_scores_.append(row_);
    search_->advance(row_, top, task);
  }
}

void Utterance::absorb(const Leg& leg, const Matrix& scores, const Task& task) {
  classes_ = scores.shape[1];
  for (std::int64_t frame = 0; keeps_scores_ && frame < leg.frames; ++frame) {
    read_frame(scores, frame, frame, task);
    all_scores_.append(row_);
  }
  search_->absorb(leg, task);
}

Hypothesis Utterance::partial() const {
  Hypothesis hypothesis = hypothesis_of(search_->partial_path(), *request_.setup);
  hypothesis.beam_tightened = search_->is_tightened();
  return hypothesis;
}

bool Utterance::is_for_reference() const {
  return keeps_scores_ && request_.setup->settings.semiring == Semiring::tropical;
}

void Utterance::close(const Task& task) {
  if (!request_.keeps_lattice) return;
  LatticeGraph graph = std::exchange(search_, nullptr)->finish_lattice(task);
  lattice_ = {request_.setup, request_.options.hotwords, std::move(graph),
              std::move(all_scores_).freeze()};
}

std::vector<Hypothesis> Utterance::best(const Task& task) const {
  const Setup& setup = *request_.setup;
  const std::int64_t n = request_.options.nbest;
  if (is_for_reference()) {
    const auto scores = lattice_ ? lattice_->scores.items : std::span(all_scores_);
    return reference_hypotheses(setup, request_.hotwords.get(), scores, classes_, n, task);
  }
  if (lattice_) {
    const Held held(task.budget(), lattice_->bytes(), "the lattice");
    return best_hypotheses(*lattice_, n, task);
  }
  std::vector<Hypothesis> found;
  found.push_back(hypothesis_of(search_->best_path(), setup));
  found[0].beam_tightened = search_->is_tightened();
  return found;
}

}  // namespace pathsum::detail::decode
