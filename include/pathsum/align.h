// Forced alignment: the exact best CTC path that spells a transcript.
//
// Paths are compared in float64, so every back end finds the same one. Of paths that tie, this
// takes the one found by going back from the end: it ends on the last token rather than a blank,
// then stays where it is rather than move, and moves to a blank rather than to the token before.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/error.h"
#include "pathsum/lexicon.h"
#include "pathsum/spans.h"
#include "pathsum/targets.h"
#include "pathsum/tokens.h"

namespace pathsum {

namespace detail::alignment {
class Reader;
}

/// A line of a transcript, from its first word's start to its last word's end.
struct LineSpan {
  /// The line as it was written.
  std::string text;
  /// Its first frame.
  std::int64_t start = 0;
  /// The frame after its last.
  std::int64_t end = 0;
  /// As a word's, but also lowered by speech within the line that the path had to call blank.
  double confidence = 0;
  /// The text's lines count from 1, those without words included.
  std::int64_t number = 0;
  /// Its words, in order.
  std::vector<WordSpan> words;

  bool operator==(const LineSpan&) const = default;
};

/// The best path of one utterance, and where it puts each token, word and line.
struct Alignment {
  /// A class for each frame.
  std::vector<Label> path;
  /// The sum of the path's frame scores, less any priors, plus the terms for wildcards and for a
  /// lexicon's probabilities.
  double score = 0;
  /// The path's runs, without blanks. Priors play no part in their confidences.
  std::vector<TokenSpan> tokens;
  /// Frames for each token, which add up to them all. Two tokens share the blanks between them
  /// equally, the earlier taking an odd one. Blanks at either end go to the token there.
  std::vector<std::int64_t> durations;
  /// The text's words. Only an `Aligner` gives them.
  std::vector<WordSpan> words;
  /// The text's lines that have words. Only an `Aligner` gives them.
  std::vector<LineSpan> lines;

  bool operator==(const Alignment&) const = default;
};

/// Options for `align`.
struct AlignOptions {
  /// The blank's column. A negative one counts from the end.
  std::int64_t blank = 0;
  /// Apply log-softmax to the scores first.
  bool from_logits = false;
  /// [classes], subtracted from every frame.
  std::optional<Vector> log_priors = {};
};

/// Runs on the scores' device, and waits for the result. `lengths` defaults to all the frames.
/// Throws if no path can spell a target.
std::vector<Alignment> align(const Scores& scores, const Targets& targets,
                             const std::optional<Vector>& lengths = {},
                             const AlignOptions& options = {}, const Context& context = {});

/// Where there may be speech that the transcript does not hold.
enum class Unmatched : std::uint8_t {
  none,   ///< nowhere
  ends,   ///< before and after it
  lines,  ///< there, and between its lines
};

/// How an `Aligner` reads text.
struct AlignerOptions {
  /// Its pronunciations of a word are used in place of the word's spelling.
  std::optional<Lexicon> lexicon = {};
  /// Where speech may go unmatched.
  Unmatched unmatched = Unmatched::none;
  /// Added for each frame, not blank, that a wildcard or unmatched speech takes.
  double wildcard_score = -1;
};

/// Options for `Aligner::align`.
struct AlignTextOptions {
  /// Apply log-softmax to the scores first.
  bool from_logits = false;
  /// [classes], subtracted from every frame.
  std::optional<Vector> log_priors = {};
};

/// Aligns ordinary text. It is immutable; copies share it, and so may threads.
class Aligner {
 public:
  /// `tokens` names the columns of the scores.
  explicit Aligner(const Tokens& tokens, const AlignerOptions& options = {},
                   const Context& context = {});

  /// The tokens that it was made with.
  const Tokens& tokens() const;
  /// The options that it was made with.
  const AlignerOptions& options() const;

  /// As `pathsum::align`, with a text in UTF-8 for each utterance.
  std::vector<Alignment> align(const Scores& scores, std::span<const std::string> texts,
                               const std::optional<Vector>& lengths = {},
                               const AlignTextOptions& options = {},
                               const Context& context = {}) const;

 private:
  std::shared_ptr<const detail::alignment::Reader> reader_;
};

}  // namespace pathsum
