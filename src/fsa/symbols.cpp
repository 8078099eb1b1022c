#include "pathsum/symbols.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/message.h"
#include "core/text.h"

namespace pathsum {

struct Symbols::Table {
  std::vector<Entry> entries;
  std::unordered_map<std::string_view, Label> ids;
};

Symbols::Symbols(std::vector<std::string> symbols) {
  std::vector<Entry> entries;
  entries.reserve(symbols.size());
  for (std::string& symbol : symbols) {
    entries.push_back({static_cast<Label>(entries.size()), std::move(symbol)});
  }
  *this = from_entries(std::move(entries));
}

Symbols Symbols::from_entries(std::vector<Entry> entries) {
  using detail::in_quotes;
  const auto fail = [](const auto&... parts) {
    throw ArgumentError(detail::message("Symbols: ", parts...));
  };
  if (!std::ranges::is_sorted(entries, {}, &Entry::id)) std::ranges::sort(entries, {}, &Entry::id);
  const auto table = std::make_shared<Table>();
  table->entries = std::move(entries);
  table->ids.reserve(table->entries.size());
  const Entry* previous = nullptr;
  for (const Entry& entry : table->entries) {
    const auto& [id, symbol] = entry;
    if (id < 0) fail(in_quotes(symbol), " has id ", id, ", but ids start at 0");
    if (!detail::is_utf8(symbol)) fail("symbol ", id, ", ", in_quotes(symbol), ", is not UTF-8");
    if (previous != nullptr && previous->id == id) {
      fail("id ", id, " is both ", in_quotes(previous->symbol), " and ", in_quotes(symbol));
    }
    if (const auto [found, is_new] = table->ids.emplace(symbol, id); !is_new) {
      fail(in_quotes(symbol), " has two ids, ", found->second, " and ", id);
    }
    previous = &entry;
  }
  Symbols symbols;
  symbols.table_ = table;
  return symbols;
}

std::span<const Symbols::Entry> Symbols::entries() const {
  return table_ ? table_->entries : std::span<const Entry>();
}

std::optional<Label> Symbols::id(std::string_view symbol) const {
  if (!table_) return {};
  const auto found = table_->ids.find(symbol);
  return found == table_->ids.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string_view> Symbols::symbol(Label id) const {
  const std::span<const Entry> all = entries();
  if (id >= 0 && id < size() && all[id].id == id) return all[id].symbol;
  const auto found = std::ranges::lower_bound(all, id, {}, &Entry::id);
  if (found == all.end() || found->id != id) return {};
  return found->symbol;
}

bool Symbols::operator==(const Symbols& other) const {
  return table_ == other.table_ || std::ranges::equal(entries(), other.entries());
}

}  // namespace pathsum
