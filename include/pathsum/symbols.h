// Labels, and the table that gives them names.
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
#include "pathsum/error.h"

namespace pathsum {

/// An id from 0, or one of the two below.
using Label = std::int32_t;

/// The label of each arc into an automaton's last state, and of no other.
inline constexpr Label kFinal = -1;
/// The label of an arc that consumes nothing.
inline constexpr Label kEpsilon = -2;

/// An immutable one-to-one table of ids and UTF-8 symbols. Copies share it.
class Symbols {
 public:
  /// An id and its symbol.
  struct Entry {
    Label id;            ///< from 0
    std::string symbol;  ///< in UTF-8

    bool operator==(const Entry&) const = default;
  };

  /// An empty table, which stands for none.
  Symbols() = default;
  /// Numbers the symbols from 0.
  explicit Symbols(std::vector<std::string> symbols);
  /// Ids may come in any order, and leave gaps.
  static Symbols from_entries(std::vector<Entry> entries);

  /// OpenFst's text form: a symbol and its id on each line.
  static Symbols read(const std::filesystem::path& path, const Context& context = {});
  /// Writes that form, atomically.
  void write(const std::filesystem::path& path, const Context& context = {}) const;

  /// In the order of their ids.
  std::span<const Entry> entries() const;
  /// The number of entries.
  std::int64_t size() const { return std::ssize(entries()); }
  /// Whether there are none.
  bool empty() const { return entries().empty(); }

  /// Nothing if the table lacks the symbol.
  std::optional<Label> id(std::string_view symbol) const;
  /// Nothing if the table lacks the id. The view lasts as long as the table.
  std::optional<std::string_view> symbol(Label id) const;

  bool operator==(const Symbols& other) const;

 private:
  struct Table;

  std::shared_ptr<const Table> table_;
};

}  // namespace pathsum
