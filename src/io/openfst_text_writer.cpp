#include "core/text.h"
#include "io/openfst_text.h"

namespace pathsum::detail {
namespace {

void append_label(std::string& line, Label label, const Symbols& table, const Task& task) {
  line += '\t';
  if (table.empty()) {
    append_number(line, std::int64_t{label});
    return;
  }
  const auto symbol = table.symbol(label);
  if (!symbol) task.fail("the file's label ", label, " has no symbol; leave out symbolic=True");
  check_field(*symbol, task);
  line += *symbol;
}

void end_line(std::string& line, float cost) {
  if (cost == kInfiniteCost) {
    line += "\tInfinity";
  } else if (cost != 0) {
    append_number(line += '\t', cost);
  }
  line += '\n';
}

}  // namespace

void check_field(std::string_view symbol, const Task& task) {
  using namespace std::string_view_literals;
  if (symbol.empty() || symbol.find_first_of(" \t\r\n\0"sv) != std::string_view::npos) {
    task.fail("OpenFst's text cannot hold the symbol ", in_quotes(symbol),
              ", which is not one field; rename it, or keep it in a binary .fst or .fsa file");
  }
}

void write_openfst_text(const Exported& fst, const FsaWriteOptions& options,
                        const std::function<void(std::string_view)>& write) {
  const Task& task = fst.task();
  if (options.acceptor && fst.is_transducer()) {
    task.fail("this is a transducer, whose outputs acceptor=True would lose");
  }
  const Symbols inputs = options.symbolic ? fst.input_symbols() : Symbols();
  const Symbols outputs = options.symbolic ? fst.output_symbols() : Symbols();
  std::string line;
  for (State state = 0; state < fst.num_states(); ++state) {
    std::string source;
    append_number(source, std::int64_t{state});
    const auto write_arc = [&](const FileArc& arc) {
      (line = source) += '\t';
      append_number(line, std::int64_t{arc.destination});
      append_label(line, arc.input, inputs, task);
      if (!options.acceptor) append_label(line, arc.output, outputs, task);
      end_line(line, arc.cost);
      write(line);
    };
    const auto write_final = [&](float cost) {
      end_line(line = source, cost);
      write(line);
    };
    line.clear();
    fst.visit(state, write_arc, write_final);
    // Every state has a line, so that the first is the start's, and none is renumbered.
    if (line.empty()) write_final(kInfiniteCost);
  }
}

}  // namespace pathsum::detail
