// The back-off n-gram language model. Its scores are natural-log probabilities.
//
// A sentence is a list of words, or a text that spaces, tabs and line ends divide into words. In a
// list, the word " " means `<space>`, and no other may be empty or hold such a character. `<s>` at
// the start and `</s>` at the end are implied, and count once if they are given.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pathsum/fsa.h"

namespace pathsum {

namespace detail {
class NgramModel;
struct NgramAccess;
}  // namespace detail

/// Options for `NgramLm::read`.
struct NgramReadOptions {
  /// Longer n-grams are left out.
  std::optional<int> order = {};
};

/// How an automaton stands for a model's back-off.
enum class Backoff : std::uint8_t {
  epsilon,  ///< an epsilon arc to the shorter history, which gives a sentence several paths
  exact,    ///< an arc for every word from every history, and so one path
};

/// Options for `NgramLm::to_fsa`.
struct NgramFsaOptions {
  /// How to stand for back-off.
  Backoff backoff = Backoff::epsilon;
  /// The symbol for the word `<space>`, if the symbols lack that one.
  std::string separator = " ";
};

/// An immutable model of any order. Copies share it, and so may threads.
class NgramLm {
 public:
  /// Gives each sentence as a text, valid until the next call, and then nothing.
  using TextSource = std::function<std::optional<std::string_view>()>;

  /// An ARPA file, gzipped or not.
  static NgramLm read(const std::filesystem::path& path, const NgramReadOptions& options = {},
                      const Context& context = {});
  /// ARPA, gzipped if the path ends in .gz.
  void write(const std::filesystem::path& path, const Context& context = {}) const;

  /// Interpolated modified Kneser-Ney smoothing, with nothing pruned.
  static NgramLm estimate(std::span<const std::vector<std::string>> sentences, int order,
                          const Context& context = {});
  /// The same, from texts that need not all be in memory.
  static NgramLm estimate(const TextSource& next_text, int order, const Context& context = {});

  /// The length of its longest n-grams.
  int order() const;
  /// How many n-grams there are of each length from 1.
  std::vector<std::int64_t> counts() const;
  /// Its vocabulary, with the markers. The views last as long as the model.
  std::vector<std::string_view> words() const;
  /// Whether the word is in its vocabulary.
  bool contains(std::string_view word) const;

  /// ln P, with the sentence's start and end. An unknown word scores as `<unk>`, or else as -inf.
  double score(const std::vector<std::string>& words) const;
  /// As `score`, for the words of a text.
  double score_text(std::string_view text) const;
  /// `score_text` of each, on several threads.
  std::vector<double> score_many(std::span<const std::string_view> texts,
                                 const Context& context = {}) const;

  /// An acceptor of sentences, without their markers. With no symbols, `words()[i]` has label
  /// i + 1. Words that the symbols lack are dropped with a warning, or an error if they are most.
  Fsa to_fsa(const Symbols& symbols = {}, const NgramFsaOptions& options = {},
             const Context& context = {}) const;

 private:
  friend struct detail::NgramAccess;

  explicit NgramLm(std::shared_ptr<const detail::NgramModel> model) : model_(std::move(model)) {}

  std::shared_ptr<const detail::NgramModel> model_;
};

}  // namespace pathsum
