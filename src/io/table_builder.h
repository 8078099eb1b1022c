// A symbol table as a file lists it, checked entry by entry, so that an error can name the place.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/hash_index.h"
#include "core/task.h"
#include "pathsum/symbols.h"

namespace pathsum::detail {

class TableBuilder {
 public:
  explicit TableBuilder(const Task& task);
  TableBuilder(const TableBuilder&) = delete;
  TableBuilder& operator=(const TableBuilder&) = delete;
  ~TableBuilder() { task_.budget().give_back(charged_); }

  /// Returns what is wrong, if anything, which ends its use. An exact repeat is not wrong.
  std::optional<std::string> add(std::string_view symbol, std::int64_t id);
  Symbols finish() && { return Symbols::from_entries(std::move(entries_)); }

 private:
  const Task& task_;
  std::vector<Symbols::Entry> entries_;
  HashIndex by_symbol_;
  HashIndex by_id_;
  std::int64_t charged_ = 0;
};

}  // namespace pathsum::detail
