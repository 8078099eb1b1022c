// Words, and the tokens that spell or pronounce them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pathsum/context.h"
#include "pathsum/symbols.h"
#include "pathsum/tokens.h"

namespace pathsum {

namespace detail {
class LexiconBuilder;
}

/// An immutable lexicon. Copies share it, and so may threads.
///
/// A word has one id, from 1 in the order of first appearance, and one or more distinct
/// pronunciations. These hold no blank, and lose any separator at their ends, since the graphs put
/// that between words. Of a pronunciation given twice, the higher probability counts.
class Lexicon {
 public:
  /// One pronunciation, as it is given.
  struct Entry {
    std::string word;           ///< as it is written
    std::vector<Label> tokens;  ///< their columns
    double probability = 1;     ///< of this pronunciation, given the word
  };

  /// One pronunciation, as the lexicon holds it.
  struct Pronunciation {
    Label word;                     ///< its id in `words()`
    std::span<const Label> tokens;  ///< their columns
    double probability;             ///< of this pronunciation, given the word
  };

  /// Each entry's tokens are ids in `tokens`.
  Lexicon(std::span<const Entry> entries, const Tokens& tokens, const Context& context = {});

  /// A word and its tokens on each line, as CMUdict, Kaldi, Flashlight, PocketSphinx and the
  /// Montreal Forced Aligner write them. Pronunciations with unknown tokens are dropped with a
  /// warning, or an error if they are most.
  static Lexicon read(const std::filesystem::path& path, const Tokens& tokens,
                      const Context& context = {});

  /// Spells each word as `Tokens::spell` does, leaving out markers such as `<s>` and `<unk>`. Words
  /// that cannot be spelled are dropped with a warning, or an error if they are most.
  static Lexicon spell(std::span<const std::string> words, const Tokens& tokens,
                       const Context& context = {});

  /// The tokens that it was made with.
  const Tokens& tokens() const;
  /// Each word, with its id.
  const Symbols& words() const;
  /// In the order of their words' ids. They last as long as the lexicon.
  std::span<const Pronunciation> pronunciations() const;
  /// One word's. Empty if there is no such word.
  std::span<const Pronunciation> pronunciations(Label word) const;

 private:
  friend class detail::LexiconBuilder;
  struct Table;

  explicit Lexicon(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  std::shared_ptr<const Table> table_;
};

}  // namespace pathsum
