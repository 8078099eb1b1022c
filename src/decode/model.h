// What a decoder holds: its parts, the tables that are made from them, and its settings.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/cache.h"
#include "decode/alphabet.h"
#include "decode/word_finder.h"
#include "decode/word_tree.h"
#include "pathsum/decoder.h"

namespace pathsum::detail::decode {

/// Immutable, but for its caches. A graph has a model only when its lattice is being rescored.
struct Model : Tables {
  DecoderParts parts;
  /// In `parts`, an automatic one has been worked out.
  LmUnit given_unit;
  /// What `alphabet` is a view of.
  Alphabet spelling;
  /// The words of a lexicon or a graph that the model lacks share `<unk>`, and each has this of it.
  float unknown_share = 0;
  /// Of the graph.
  Label highest_label = -1;
  /// Of the tables, by the GPU's index.
  Cache gpu_copies;

  Model(DecoderParts given, const Task& task);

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
  void set_alphabet(Alphabet made);
  float guess_for(WordId word) const;

  WordTree tree_;
  std::vector<WordId> lm_words_;
  std::vector<std::uint32_t> epsilon_bits_;
  Cache finders_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Model> rescorer_;
};

/// A small memory limit is meant for the searches, and does not stop a decoder from being made.
Context for_building(Context context);
std::shared_ptr<Model> make_model(DecoderParts parts, const Call& call);

struct Settings : Weights {
  double beam;
  double lattice_beam;
  std::int64_t max_active;
  Semiring semiring;

  static Settings defaults_for(const Model& model);
  /// Validates what is given.
  Settings with(const DecoderOptions& options, const Call& call) const;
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
