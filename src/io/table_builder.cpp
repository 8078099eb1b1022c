#include "io/table_builder.h"

#include <limits>

#include "core/text.h"

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "the symbol table";

}  // namespace

TableBuilder::TableBuilder(const Task& task)
    : task_(task), by_symbol_(task.budget(), kWhat), by_id_(task.budget(), kWhat) {}

std::optional<std::string> TableBuilder::add(std::string_view symbol, std::int64_t id) {
  if (id < 0 || id > std::numeric_limits<Label>::max()) {
    return message(in_quotes(symbol), " has id ", id, ", but ids are 0 to 2147483647");
  }
  if (!is_utf8(symbol)) return message("symbol ", id, ", ", in_quotes(symbol), ", is not UTF-8");
  const auto next = static_cast<std::int32_t>(entries_.size());
  const auto namesake =
      by_symbol_.find_or_add(std::hash<std::string_view>()(symbol), next,
                             [&](auto at) { return entries_[at].symbol == symbol; });
  if (namesake != next) {
    if (entries_[namesake].id == id) return {};
    return message(in_quotes(symbol), " has two ids, ", entries_[namesake].id, " and ", id);
  }
  const auto holder =
      by_id_.find_or_add(hash_with(0, id), next, [&](auto at) { return entries_[at].id == id; });
  if (holder != next) {
    return message("id ", id, " is both ", in_quotes(entries_[holder].symbol), " and ",
                   in_quotes(symbol));
  }
  const auto bytes = static_cast<std::int64_t>(sizeof(Symbols::Entry) + symbol.size());
  task_.budget().take(bytes, kWhat);
  charged_ += bytes;
  entries_.push_back({static_cast<Label>(id), std::string(symbol)});
  task_.advance(100);
  return {};
}

}  // namespace pathsum::detail
