// OpenFst's symbol tables.
#include <algorithm>

#include "core/text.h"
#include "io/foreign_files.h"
#include "io/openfst_binary.h"
#include "io/openfst_text.h"
#include "io/table_builder.h"

namespace pathsum {

using detail::Call;
using detail::in_quotes;
using detail::InputFile;
using detail::parse_integer;
using detail::Task;

namespace {

Symbols read_text_symbols(InputFile& file) {
  detail::LineReader lines(file);
  detail::TableBuilder table(file.task());
  std::vector<std::string_view> fields;
  while (const auto line = lines.next()) {
    detail::split_fields(*line, fields);
    if (fields.empty()) continue;
    const std::string_view id_field = fields.back();
    const auto id = parse_integer(id_field);
    // OpenFst writes a symbol that is a space, or has one, before a tab like any other.
    const std::string_view before = line->substr(0, id_field.data() - line->data());
    const bool has_spaces =
        fields.size() != 2 && before.size() > 1 && before.find('\t') == before.size() - 1;
    if (!id || (fields.size() != 2 && !has_spaces)) {
      const bool is_swapped =
          fields.size() == 2 && parse_integer(fields[0]) && !detail::parse_real(fields[1]);
      lines.fail(in_quotes(*line), " is not a symbol and then its id",
                 is_swapped ? "; swap the columns" : "");
    }
    const auto fault = table.add(has_spaces ? before.substr(0, before.size() - 1) : fields[0], *id);
    if (fault) lines.fail(*fault);
  }
  return std::move(table).finish();
}

}  // namespace

Symbols Symbols::read(const std::filesystem::path& path, const Context& context) {
  return run_task(Call("Symbols.read", context), 0, [&](const Task& task) {
    InputFile file(path, task);
    if (file.peek(1).empty()) task.call().warn(file.name() + " is empty, so it has no symbols");
    if (file.peek(4) == detail::kTableSignature) return read_binary_symbols(file);
    refuse_other_readers_files(file, "a symbol table");
    return read_text_symbols(file);
  });
}

void Symbols::write(const std::filesystem::path& path, const Context& context) const {
  run_task(Call("Symbols.write", context), 0, [&](const Task& task) {
    detail::OutputFile file(path, task);
    // A reader takes the first such character for a byte order mark.
    using detail::kByteOrderMark;
    if (!empty() && entries()[0].symbol.starts_with(kByteOrderMark)) file.write(kByteOrderMark);
    std::string line;
    for (const auto& [id, symbol] : entries()) {
      detail::check_field(symbol, task);
      detail::append_number((line = symbol) += '\t', std::int64_t{id});
      file.write(line += '\n');
    }
    file.commit();
  });
}

}  // namespace pathsum
