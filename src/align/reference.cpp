// Alignment in its plainest form: Viterbi's algorithm, with a way back from every cell.
#include <algorithm>
#include <cmath>

#include "align/backends.h"
#include "core/task.h"

namespace pathsum::detail::alignment {
namespace {

FrameSummary summary_of(const Frames& frames, std::int64_t frame, const Chain& chain) {
  const Problem& problem = *frames.problem;
  FrameSummary summary{0, problem.blank};
  const auto check = [&](Label column) {
    if (!(frames.given(frame, column) < kInfinity<double>)) summary.normaliser = kNaN<double>;
  };
  std::ranges::for_each(chain.columns, check);
  if (!problem.reads_whole_frames()) return summary;

  Softmax<double> softmax{-kInfinity<double>, 0};
  const auto classes = static_cast<Label>(problem.scores.shape[2]);
  for (Label column = 0; column < classes; ++column) {
    check(column);
    softmax.top = std::max(softmax.top, frames.given(frame, column));
    const bool is_best =
        summary.best_token == problem.blank ||
        frames.read(frame, column).score > frames.read(frame, summary.best_token).score;
    if (problem.is_token(column) && is_best) summary.best_token = column;
  }
  for (Label column = 0; column < classes; ++column)
    softmax.sum += std::exp(frames.given(frame, column) - softmax.top);
  if (problem.from_logits) summary.normaliser += normaliser_of(softmax);
  return summary;
}

void solve(const Problem& problem, std::int64_t index, Utterance& utterance, const Task& task) {
  const ChainView chain = utterance.chain.view();
  std::vector<FrameSummary> summaries(utterance.frames);
  const Frames frames{&problem, index, summaries.data()};
  double normalisers = 0;
  for (std::int64_t frame = 0; frame < utterance.frames; ++frame) {
    summaries[frame] = summary_of(frames, frame, utterance.chain);
    normalisers += summaries[frame].normaliser;
  }

  // State 2n is node n's blank, and state 2n + 1 its label.
  const std::int64_t states = 2 * std::int64_t{chain.size};
  auto sources = task.buffer<std::int64_t>("the whole trellis", utterance.frames * states);
  std::vector scores(states, -kInfinity<double>);
  scores[1] = 0;
  const auto best_into = [&](std::int64_t state, bool is_end) {
    std::pair best(scores[state], state);
    const auto offer = [&](std::int64_t source, double extra) {
      const double score = scores[source] + extra;
      if (score > best.first || (is_end && score == best.first && best.second == state))
        best = {score, source};
    };
    const auto node = static_cast<Node>(state / 2);
    const bool is_label = state % 2 == 1;
    if (is_label) offer(state - 1, 0);
    chain.for_each_way(node, [&](Way way) {
      if (way.from >= 0 && !(is_label && chain.needs_blank(way.from, node)))
        offer(2 * std::int64_t{way.from} + 1, way.score);
    });
    return best;
  };
  for (std::int64_t frame = 0; frame < utterance.frames; ++frame) {
    std::vector<double> next(states);
    for (std::int64_t state = 0; state < states; ++state) {
      const auto [score, source] = best_into(state, false);
      const Label label = state % 2 == 1 ? chain.labels[state / 2] : problem.blank;
      next[state] = score + frames.read(frame, label).score;
      sources[frame * states + state] = source;
    }
    scores = std::move(next);
    task.advance(10 * states);
  }

  auto [score, state] = best_into(states - 2, true);
  utterance.score = score - normalisers;
  utterance.steps.resize(utterance.frames);
  for (std::int64_t frame = utterance.frames - 1; frame >= 0; --frame) {
    const auto node = static_cast<Node>(state / 2);
    utterance.steps[frame] = frames.step(frame, node, state % 2 == 0, chain.labels[node]);
    state = sources[frame * states + state];
  }
}

}  // namespace

void solve_reference(const Call& call, const Problem& problem, std::span<Utterance> batch) {
  run_task(call, 0, [&](const Task& task) {
    for (std::int64_t at = 0; at < std::ssize(batch); ++at) solve(problem, at, batch[at], task);
  });
}

}  // namespace pathsum::detail::alignment
