// What the columns of a model's scores stand for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pathsum/context.h"
#include "pathsum/symbols.h"

namespace pathsum {

namespace detail {
struct TokenTable;
}

/// What a list of symbols does not say of itself.
struct TokenOptions {
  /// The blank's index; a negative one counts from the end. If the list names no blank, -1 appends
  /// one, as does the list's size. Without it, the blank is found by its name.
  std::optional<std::int64_t> blank = {};
  /// The symbol between words; "" means none. Without it, the separator is found by its name.
  std::optional<std::string> separator = {};
  /// Symbols to keep out of text, besides those like `<unk>` and `[CLS]`.
  std::vector<std::string> specials = {};
  /// SentencePiece's score for each symbol. Whole numbers are a BPE model's ranks.
  std::vector<float> piece_scores = {};
};

/// An immutable list of symbols, one for each column. Copies share it.
class Tokens {
 public:
  /// `symbols[i]` names column i. There may be up to 2^20.
  explicit Tokens(std::vector<std::string> symbols, const TokenOptions& options = {.blank = 0},
                  const Context& context = {});

  /// Symbols with their ids, a symbol on each line, one line of characters, or SentencePiece's
  /// .vocab or .model. The contents tell which it is.
  static Tokens read(const std::filesystem::path& path, const TokenOptions& options = {},
                     const Context& context = {});

  /// Each token, with its column.
  const Symbols& symbols() const;
  /// The number of columns.
  std::int64_t size() const { return symbols().size(); }
  /// The blank's column.
  Label blank() const;
  /// The column of the token between words, if there is one.
  std::optional<Label> separator() const;
  /// Whether `text` leaves the token out. The blank is special.
  bool is_special(Label id) const;
  /// SentencePiece's score for each token. Empty if there are none.
  std::span<const float> piece_scores() const;

  /// The words that the ids spell, with one space between them, as valid UTF-8. Repeats are kept.
  std::string text(std::span<const Label> ids) const;
  /// The ids of the words that spaces, tabs and line ends separate, with the separator between
  /// them. Throws if a word cannot be spelled.
  std::vector<Label> spell(std::string_view text, const Context& context = {}) const;

  /// Throws an error with the likely cause unless there is a token for each of so many columns.
  void check_classes(std::int64_t classes) const;

  bool operator==(const Tokens& other) const;

 private:
  friend struct detail::TokenTable;

  Tokens() = default;

  std::shared_ptr<const detail::TokenTable> table_;
};

}  // namespace pathsum
