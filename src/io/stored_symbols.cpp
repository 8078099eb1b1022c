#include "io/stored_symbols.h"

namespace pathsum::detail {

void store_symbols(ContainerWriter& writer, const std::string& name, const Symbols& symbols) {
  std::vector<Label> ids;
  std::vector<std::uint64_t> ends;
  std::string text;
  for (const auto& [id, symbol] : symbols.entries()) {
    ids.push_back(id);
    text += symbol;
    ends.push_back(text.size());
  }
  writer.add_copy<Label>(name + ".ids", ids);
  writer.add_copy<std::uint64_t>(name + ".ends", ends);
  writer.add_copy<char>(name + ".text", text);
}

Symbols load_symbols(const Container& container, const std::string& name) {
  const auto ids = container.array<Label>(name + ".ids");
  const auto ends = container.array<std::uint64_t>(name + ".ends");
  const auto text = container.array<char>(name + ".text");
  if (ids.size() != ends.size() || !std::ranges::is_sorted(ends) ||
      (ends.empty() ? 0 : ends.back()) != text.size()) {
    container.fail_invalid("the sections of ", name, " do not fit one another");
  }
  std::vector<Symbols::Entry> entries;
  entries.reserve(ids.size());
  for (std::size_t index = 0, start = 0; index < ids.size(); start = ends[index++]) {
    entries.push_back({ids[index], {text.data() + start, text.data() + ends[index]}});
  }
  try {
    return Symbols::from_entries(std::move(entries));
  } catch (const ArgumentError& error) {
    container.fail_invalid(error.what());
  }
}

}  // namespace pathsum::detail
