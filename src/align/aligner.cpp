// `Aligner`: from texts to chains, and from their paths to words and lines.
#include <algorithm>
#include <cmath>

#include "align/entry.h"
#include "align/reader.h"
#include "core/text.h"
#include "fsa/operation.h"
#include "lang/token_table.h"
#include "lang/unicode.h"
#include "loss/batch.h"

namespace pathsum {
namespace detail::alignment {
namespace {

using FrameList = std::vector<std::int64_t>;

/// The frames in which the path is at one of a word's tokens. Each word has at least one.
std::vector<FrameList> frames_of_words(std::span<const Step> steps,
                                       std::span<const WordNodes> words, const Problem& problem) {
  std::vector<FrameList> lists(words.size());
  std::int64_t frame = 0;
  for (std::size_t at = 0; at < words.size(); ++at) {
    std::int64_t last_at_label = 0;
    for (; frame < std::ssize(steps) && steps[frame].node < words[at].last; ++frame) {
      if (steps[frame].is_in_blank != 0 || steps[frame].node < words[at].first) continue;
      last_at_label = frame;
      if (problem.is_token(steps[frame].column)) lists[at].push_back(frame);
    }
    if (lists[at].empty()) lists[at].push_back(last_at_label);
  }
  return lists;
}

/// Nothing tells where one wildcard ends and the next starts, so those in a row share their frames
/// by their numbers of characters.
void share_out(std::span<FrameList> lists, std::span<const WrittenWord> words) {
  FrameList frames;
  std::vector<std::int64_t> ends;
  for (std::size_t at = 0; at < lists.size(); ++at) {
    frames.insert(frames.end(), lists[at].begin(), lists[at].end());
    ends.push_back((at == 0 ? 0 : ends.back()) + std::ssize(characters_of(words[at].text)));
  }
  std::int64_t first = 0;
  for (std::int64_t at = 0; at < std::ssize(lists); ++at) {
    const std::int64_t last = std::clamp(std::ssize(frames) * ends[at] / ends.back(), first + 1,
                                         std::ssize(frames) - (std::ssize(lists) - 1 - at));
    lists[at].assign(frames.begin() + std::exchange(first, last), frames.begin() + last);
  }
}

/// Over the frames that are not blank, with the shortfall of the others if `counts_blanks`.
double confidence_of(std::span<const Step> steps, Label blank, bool counts_blanks) {
  double sum = 0;
  double count = 0;
  for (const Step& step : steps) {
    if (step.column != blank) {
      sum += step.log_probability;
      ++count;
    } else if (counts_blanks) {
      sum -= step.shortfall;
    }
  }
  return count == 0 ? 0 : std::exp(sum / count);
}

void add_words(Alignment& alignment, std::span<const Step> steps,
               std::span<const WrittenLine> lines, std::span<const WordNodes> nodes,
               const Problem& problem) {
  std::vector<FrameList> all_frames = frames_of_words(steps, nodes, problem);
  for (const WrittenLine& line : lines) {
    const std::span words(line.words);
    const auto frames = std::span(all_frames).subspan(alignment.words.size(), words.size());
    const auto of_line = nodes.subspan(alignment.words.size(), words.size());
    for (std::size_t first = 0, last = 0; first < words.size(); first = ++last) {
      while (last < words.size() && of_line[last].is_wildcard) ++last;
      share_out(frames.subspan(first, last - first), words.subspan(first, last - first));
    }
    LineSpan span{std::string(line.text),
                  frames.front().front(),
                  frames.back().back() + 1,
                  0,
                  line.number,
                  {}};
    span.confidence =
        confidence_of(steps.subspan(span.start, span.end - span.start), problem.blank, true);
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::int64_t start = frames[at].front();
      const std::int64_t end = frames[at].back() + 1;
      span.words.push_back(
          {std::string(words[at].text), start, end,
           confidence_of(steps.subspan(start, end - start), problem.blank, false)});
    }
    alignment.words.insert(alignment.words.end(), span.words.begin(), span.words.end());
    alignment.lines.push_back(std::move(span));
  }
}

}  // namespace
}  // namespace detail::alignment

using namespace detail;
using namespace detail::alignment;

Aligner::Aligner(const Tokens& tokens, const AlignerOptions& options, const Context& context)
    : reader_(run_task(Call("Aligner", context), 0, [&](const Task& task) {
        return std::make_shared<const Reader>(tokens, options, task);
      })) {}

const Tokens& Aligner::tokens() const { return reader_->tokens(); }
const AlignerOptions& Aligner::options() const { return reader_->options(); }

std::vector<Alignment> Aligner::align(const Scores& scores, std::span<const std::string> texts,
                                      const std::optional<Vector>& lengths,
                                      const AlignTextOptions& options,
                                      const Context& context) const {
  const Call call("Aligner.align", context);
  check_scores(call, scores);
  TokenTable::of(tokens()).check_classes(scores.shape[2], call);
  if (std::ssize(texts) != scores.shape[0]) {
    call.fail("there are ", texts.size(), " texts, but the scores hold ", scores.shape[0],
              " utterances; check which axis of the scores is the batch");
  }
  Fetcher fetch(call, scores.device, true);
  const std::vector<std::int32_t> frames =
      read_frame_counts(call, scores, lengths, fetch).on_host.value();

  std::vector<std::vector<WrittenLine>> lines(texts.size());
  std::vector<std::vector<WordNodes>> words(texts.size());
  std::vector<Utterance> batch(texts.size());
  double work = 0;
  for (const std::string& text : texts) work += 300 * static_cast<double>(text.size());
  Budget budget(call);
  for_each_member(budget, std::ssize(texts), false, work, [&](std::int64_t at, const Task& task) {
    if (!is_utf8(texts[at])) call.fail("the text of utterance ", at, " is not UTF-8");
    lines[at] = lines_of(texts[at]);
    Reading reading = reader_->read(lines[at], task);
    words[at] = std::move(reading.words);
    batch[at] = {std::move(reading.chain), frames[at]};
  });

  const Problem problem{.scores = scores,
                        .blank = tokens().blank(),
                        .from_logits = options.from_logits,
                        .finds_best_tokens = true,
                        .separator = reader_->gap(),
                        .wildcard_score = reader_->options().wildcard_score};
  find_paths(call, problem, options.log_priors, batch);
  if (!options.from_logits && !reader_->has_warned_of_scores &&
      warn_if_not_normalised(call, scores, batch))
    reader_->has_warned_of_scores = true;

  std::vector<Alignment> alignments;
  for (std::size_t at = 0; at < batch.size(); ++at) {
    alignments.push_back(alignment_of(batch[at], problem.blank));
    add_words(alignments.back(), batch[at].steps, lines[at], words[at], problem);
  }
  return alignments;
}

}  // namespace pathsum
