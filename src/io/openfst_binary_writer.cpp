#include "io/openfst_binary.h"

namespace pathsum::detail {
namespace {

void write_string(std::string_view text, OutputFile& file) {
  file.write(bytes_of(static_cast<std::int32_t>(text.size())));
  file.write(text);
}

void write_table(const Symbols& symbols, std::string_view name, OutputFile& file) {
  if (symbols.empty()) return;
  file.write(kTableSignature);
  write_string(name, file);
  file.write(bytes_of(std::int64_t{symbols.entries().back().id} + 1));
  file.write(bytes_of(symbols.size()));
  for (const auto& [id, symbol] : symbols.entries()) {
    write_string(symbol, file);
    file.write(bytes_of(std::int64_t{id}));
  }
}

void write_header(const Exported& fst, bool is_const, ArcType arc_type, OutputFile& file) {
  file.write(kFstSignature);
  write_string(is_const ? "const" : "vector", file);
  write_string(arc_type == ArcType::log ? "log" : "standard", file);
  // OpenFst works out any other property when it needs it.
  file.write(
      bytes_of(FstHeader{.version = FstHeader::kVersion,
                         .flags = (fst.input_symbols().empty() ? 0 : FstHeader::kHasInputSymbols) |
                                  (fst.output_symbols().empty() ? 0 : FstHeader::kHasOutputSymbols),
                         .properties = FstHeader::kExpanded | (is_const ? 0 : FstHeader::kMutable),
                         .start = fst.num_states() == 0 ? kNoState : 0,
                         .num_states = fst.num_states(),
                         .num_arcs = fst.num_arcs()}));
  write_table(fst.input_symbols(), "input", file);
  write_table(fst.output_symbols(), "output", file);
}

ConstState<float> summary_of(const Exported& fst, State state) {
  ConstState<float> summary{kInfiniteCost, 0, 0, 0, 0};
  const auto count = [&](const FileArc& arc) {
    ++summary.num_arcs;
    summary.input_epsilons += arc.input == 0 ? 1 : 0;
    summary.output_epsilons += arc.output == 0 ? 1 : 0;
  };
  fst.visit(state, count, [&](float cost) { summary.final_cost = cost; });
  return summary;
}

}  // namespace

void write_openfst_binary(const Exported& fst, bool is_const, ArcType arc_type, OutputFile& file) {
  if (fst.num_arcs() > std::numeric_limits<std::uint32_t>::max()) {
    fst.task().fail<LimitError>("OpenFst's binary formats are written up to 4294967295 arcs, but ",
                                "this has ", fst.num_arcs(), "; use pathsum's own format, .fsa");
  }
  write_header(fst, is_const, arc_type, file);
  std::uint32_t arcs = 0;
  for (State state = 0; is_const && state < fst.num_states(); ++state) {
    ConstState<float> summary = summary_of(fst, state);
    summary.first_arc = std::exchange(arcs, arcs + summary.num_arcs);
    file.write(bytes_of(summary));
  }
  for (State state = 0; state < fst.num_states(); ++state) {
    if (!is_const) {
      const ConstState<float> summary = summary_of(fst, state);
      file.write(bytes_of(summary.final_cost));
      file.write(bytes_of(std::int64_t{summary.num_arcs}));
    }
    fst.visit(state, [&](const FileArc& arc) { file.write(bytes_of(arc)); }, [](float) {});
  }
}

}  // namespace pathsum::detail
