// Beam search over CTC scores: with tokens alone, a language model, a lexicon, or a graph.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/fsa.h"
#include "pathsum/hypothesis.h"
#include "pathsum/lexicon.h"
#include "pathsum/ngram.h"
#include "pathsum/tokens.h"

namespace pathsum {

namespace detail::decode {
struct Access;
struct HotwordList;
struct LatticeState;
struct Setup;
class StreamState;
}  // namespace detail::decode

/// What a language model's own words are.
enum class LmUnit : std::uint8_t {
  automatic,  ///< tokens if nearly all of them are, the separator included; otherwise words
  words,      ///< words of the text
  tokens,     ///< the tokens' symbols
};

/// What a graph's input labels are.
enum class Topology : std::uint8_t {
  none,  ///< a column for each frame, as in HLG
  ctc,   ///< tokens, as in LG: the decoder adds blanks and repeats
};

/// Give tokens, with or without a lexicon and a model; or a graph, with or without its tokens.
struct DecoderParts {
  /// What the columns of the scores stand for.
  std::optional<Tokens> tokens = {};
  /// The words that may be found. Without one, words are spelled in the tokens.
  std::optional<Lexicon> lexicon = {};
  /// A model of words or of tokens, composed as the search goes.
  std::optional<NgramLm> lm = {};
  /// Which of the two the model is of.
  LmUnit lm_unit = LmUnit::automatic;

  /// A ready-made graph, in place of a lexicon and a model.
  std::optional<Fsa> graph = {};
  /// Names for the graph's outputs, in place of its own.
  Symbols words = {};
  /// What the graph reads.
  Topology topology = Topology::none;
};

/// What is left out keeps the value that it was saved with, or else has its default.
struct DecoderOptions {
  /// 0.5 with a model, and 1 with a graph.
  std::optional<double> lm_weight = {};
  /// For each word: 0.
  std::optional<double> word_score = {};
  /// For each word outside the vocabulary: -5 without a lexicon, and with one -inf,
  /// which allows no such word.
  std::optional<double> unknown_score = {};
  /// For each character of such a word, or each token if there is a lexicon: -1.
  std::optional<double> unknown_letter_score = {};
  /// A path is dropped once it is this far behind the best at its frame: 16.
  std::optional<double> beam = {};
  /// A lattice, and so an n-best list, keeps the whole paths within this of the best: 8.
  std::optional<double> lattice_beam = {};
  /// The most paths to keep at a frame: 1,000.
  std::optional<std::int64_t> max_active = {};
  /// With `log`, the best candidates are ranked again by the sum over all their alignments.
  std::optional<Semiring> semiring = {};
};

/// A word or phrase to favour.
struct Hotword {
  /// A word, or a phrase with spaces in it.
  std::string text;
  /// Added each time that a hypothesis holds all of it.
  double boost = 6;
};

/// An immutable list. It keeps what a decoder makes of it, so reuse a long one between calls.
class Hotwords {
 public:
  /// None.
  Hotwords() = default;
  /// Takes over the list.
  Hotwords(std::vector<Hotword> hotwords);  // NOLINT(misc-explicit-constructor)

 private:
  friend struct detail::decode::Access;

  std::shared_ptr<const detail::decode::HotwordList> list_;
};

/// Options for one call of a `Decoder`, or for one stream.
struct DecodeOptions {
  /// The most hypotheses to give, best first. Their words are distinct.
  std::int64_t nbest = 1;
  /// Words and phrases to favour.
  Hotwords hotwords = {};
  /// Apply log-softmax first.
  bool from_logits = false;
};

/// Options for `Decoder::rescore`.
struct RescoreOptions {
  /// The new model's weight. The default is the decoder's.
  std::optional<double> lm_weight = {};
  /// `lm_score` becomes this much of the old one, plus the rest of the new one.
  double keep = 0;
  /// The most texts that a function is given at once.
  std::int64_t batch_size = 64;
};

/// The paths of one utterance that the beams kept. It is immutable; copies share it.
class Lattice {
 public:
  /// Exact over the lattice's paths. There are fewer if it holds fewer distinct word sequences.
  std::vector<Hypothesis> nbest(std::int64_t n, const Context& context = {}) const;
  /// With another model's scores in place of the decoder's model's, or its graph's.
  Lattice rescore(const NgramLm& lm, std::optional<double> lm_weight = {},
                  const Context& context = {}) const;
  /// A transducer that reads a column for each frame, with the scores of whole hypotheses. It
  /// outputs words, or tokens where the decoder spells words that it has no list of.
  Fsa to_fsa(const Context& context = {}) const;

  /// The utterance's length.
  std::int64_t num_frames() const;
  /// The lattice's size.
  std::int64_t num_arcs() const;

 private:
  friend struct detail::decode::Access;

  Lattice() = default;

  std::shared_ptr<const detail::decode::LatticeState> state_;
};

/// One utterance, decoded as it arrives. Use it from one thread at a time.
class Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// `chunk` is [time, classes]. One that is refused leaves the stream as it was.
  void feed(const Matrix& chunk, const Context& context = {});
  /// The best hypothesis so far, whose last word may be unfinished.
  Hypothesis partial() const;
  /// What `Decoder::decode` gives for all the chunks together. It ends the stream.
  std::vector<Hypothesis> finish(const Context& context = {});

 private:
  friend class Decoder;
  friend struct detail::decode::Access;

  explicit Stream(std::unique_ptr<detail::decode::StreamState> state);

  std::unique_ptr<detail::decode::StreamState> state_;
};

/// A beam search over CTC scores. It is immutable: copies share it, and so may threads.
class Decoder {
 public:
  /// Gives the log-probability of each text.
  using TextScorer = std::function<std::vector<double>(std::span<const std::string> texts)>;
  /// Each utterance's hypotheses, best first.
  using Results = std::vector<std::vector<Hypothesis>>;

  /// Prepares the parts for searching.
  explicit Decoder(const DecoderParts& parts, const DecoderOptions& options = {},
                   const Context& context = {});

  /// Reads what `save` wrote. A large file is mapped into memory, and must not be changed in place
  /// while it is in use.
  static Decoder load(const std::filesystem::path& path, const DecoderOptions& options = {},
                      const Context& context = {});
  /// Writes the parts and the options to one file, atomically.
  void save(const std::filesystem::path& path, const Context& context = {}) const;

  /// What it was made of.
  const DecoderParts& parts() const;
  /// Its options, with every member set.
  DecoderOptions options() const;
  /// A decoder with these options changed. It shares everything else, so it costs nothing.
  Decoder with_options(const DecoderOptions& options) const;

  /// For each utterance, at least one hypothesis. `lengths` defaults to all the frames. Scores on a
  /// GPU are searched there, on the context's stream, and the call waits for that.
  Results decode(const Scores& scores, const std::optional<Vector>& lengths = {},
                 const DecodeOptions& options = {}, const Context& context = {}) const;
  /// As `decode`, but it gives each utterance's lattice. `options.nbest` plays no part.
  std::vector<Lattice> lattices(const Scores& scores, const std::optional<Vector>& lengths = {},
                                const DecodeOptions& options = {},
                                const Context& context = {}) const;
  /// Starts an utterance. The context's memory limit holds for the whole stream.
  Stream stream(const DecodeOptions& options = {}, const Context& context = {}) const;
  /// Gives each of this decoder's streams its next chunk, all at once. If one is refused, all stay
  /// as they were.
  void feed(std::span<Stream* const> streams, const Scores& chunks,
            const std::optional<Vector>& lengths = {}, const Context& context = {}) const;

  /// Gives this decoder's hypotheses another model's scores, and sorts each list again.
  Results rescore(Results results, const NgramLm& lm, const RescoreOptions& options = {},
                  const Context& context = {}) const;
  /// The same, with the scores that a function gives their texts.
  Results rescore(Results results, const TextScorer& scorer, const RescoreOptions& options = {},
                  const Context& context = {}) const;

 private:
  friend struct detail::decode::Access;

  Decoder() = default;

  std::shared_ptr<const detail::decode::Setup> setup_;
};

}  // namespace pathsum
