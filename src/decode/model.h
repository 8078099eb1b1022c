// What a decoder holds: its parts, the tables that are made from them, and its settings.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/cache.h"
#include "decode/word_finder.h"
#include "decode/word_tree.h"
#include "fsa/graph.h"
#include "pathsum/decoder.h"

namespace pathsum::detail::decode {

enum class Mode : std::uint8_t {
  tokens,   ///< any tokens, perhaps with a model of them
  spelled,  ///< a model's words, spelled in the tokens
  lexicon,
  graph,
};

/// Immutable, but for its caches. A graph has a model only when its lattice is being rescored.
struct Model {
  DecoderParts parts;
  /// In `parts`, an automatic one has been worked out.
  LmUnit given_unit;
  Mode mode = Mode::tokens;
  Label blank = 0;
  /// Empty for a graph that was given no tokens.
  Alphabet alphabet;
  WordTree tree;

  /// Null arrays if there is no model.
  NgramView lm;
  /// For each token if the model is of tokens, or for each word id of a lexicon or a graph.
  std::vector<WordId> lm_words;
  /// `<unk>`, if the model gives that any probability, or else kNoWord.
  WordId unknown_word = kNoWord;
  /// Its score without a history, or else the rarest word's.
  float unknown_guess = 0;
  /// The words of a lexicon or a graph that the model lacks share `<unk>`, and each has this of it.
  float unknown_share = 0;

  Graph graph;
  Label highest_label = -1;
  /// For each state of the graph.
  std::vector<bool> has_epsilons;
  bool has_any_epsilon = false;

  Model(DecoderParts given, const Task& task);

  bool has_lm() const { return lm.entries != nullptr; }
  bool has_token_lm() const { return parts.lm_unit == LmUnit::tokens && has_lm(); }
  bool has_tree() const { return mode == Mode::spelled || mode == Mode::lexicon; }
  float share_of_unknown(Word word) const {
    return lm_words[word] == unknown_word ? unknown_share : 0;
  }
  /// The names of a lexicon's or a graph's word ids.
  const Symbols& words() const;
  const WordFinder& word_finder() const;
  const WordFinder& lm_word_finder() const;

  /// The same with another model. The last one is kept, since making it takes a while.
  std::shared_ptr<const Model> with_lm(const NgramLm& other, const Task& task) const;

  void check_classes(std::int64_t classes, const Call& call) const;

 private:
  void read_lm(const Task& task);
  void spell_lm_words(const Task& task);
  void match_lm_words(Label highest, const char* holder, const Task& task);
  void read_lexicon(const Task& task);
  void read_graph(const Task& task);
  float guess_for(WordId word) const;

  Cache finders_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Model> rescorer_;
};

/// A small memory limit is meant for the searches, and does not stop a decoder from being made.
Context for_building(Context context);
std::shared_ptr<Model> make_model(DecoderParts parts, const Call& call);

struct Settings {
  double lm_weight;
  double word_score;
  double unknown_score;
  double unknown_letter_score;
  double beam;
  double lattice_beam;
  std::int64_t max_active;
  Semiring semiring;

  static Settings defaults_for(const Model& model);
  /// Validates what is given.
  Settings with(const DecoderOptions& options, const Call& call) const;

  bool is_open() const { return unknown_score > -kInfinity<double>; }
};

struct Setup {
  std::shared_ptr<const Model> model;
  Settings settings;
  /// Tells it from every other in the process, for the caches of hotwords.
  int serial;
  mutable std::atomic<bool> has_warned_of_scores = false;

  Setup(std::shared_ptr<const Model> shared, const Settings& chosen);

  /// Whether a hypothesis can hold a word whose text comes from its tokens.
  bool spells_words() const {
    return model->mode == Mode::lexicon ? settings.is_open() : model->mode != Mode::graph;
  }
};

}  // namespace pathsum::detail::decode
