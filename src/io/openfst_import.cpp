#include "io/openfst_import.h"

#include <algorithm>

#include "fsa/operation.h"

namespace pathsum::detail {
namespace {

Label input_of(Label in_file, FileLabels labels) {
  if (in_file == kFinal || labels == FileLabels::columns) return in_file;
  if (in_file == 0) return kEpsilon;
  return labels == FileLabels::shifted ? in_file - 1 : in_file;
}

Symbols shifted_down(const Symbols& symbols) {
  std::vector<Symbols::Entry> entries;
  for (const auto& [id, symbol] : symbols.entries()) {
    if (id > 0) entries.push_back({id - 1, symbol});
  }
  return Symbols::from_entries(std::move(entries));
}

bool is_acceptor(const Imported& imported, const FsaReadOptions& options, const InputFile& file) {
  const Draft& draft = imported.draft;
  const auto [arc, output] = std::ranges::mismatch(draft.arcs, draft.outputs, {}, &Arc::label);
  const bool has_one_side = arc == draft.arcs.end();
  const bool has_one_table =
      imported.output_symbols.empty() || imported.output_symbols == imported.input_symbols;
  if (!options.acceptor) {
    return options.labels == FileLabels::symbols && has_one_side && has_one_table;
  }
  if (!has_one_side) {
    file.fail("an arc of state ", arc->source, " has label ", arc->label, " and output ", *output,
              ", so this is a transducer; read it without acceptor=True");
  }
  return true;
}

}  // namespace

Fsa to_fsa(Imported imported, const FsaReadOptions& options, const InputFile& file) {
  const Task& task = file.task();
  Draft& draft = imported.draft;
  if (is_acceptor(imported, options, file)) {
    draft.is_transducer = false;
    draft.outputs = task.buffer<Label>("the result's arcs");
    const Symbols outputs = std::exchange(imported.output_symbols, {});
    if (imported.input_symbols.empty()) imported.input_symbols = outputs;
  }
  if (options.labels == FileLabels::shifted) {
    imported.input_symbols = shifted_down(imported.input_symbols);
  }
  const State start = imported.start;
  if (start == kNoState) {
    return to_fsa(Draft(task, draft.is_transducer), imported.input_symbols,
                  imported.output_symbols);
  }
  const auto moved = [&](State state) {
    return state == start ? 0 : state + (state < start ? 1 : 0);
  };
  for (Arc& arc : draft.arcs) {
    arc = {moved(arc.source), moved(arc.destination), input_of(arc.label, options.labels),
           arc.score};
  }
  std::ranges::replace(draft.outputs, 0, kEpsilon);
  task.advance(4 * draft.arcs.size());
  if (!std::ranges::is_sorted(draft.arcs, {}, &Arc::source)) {
    draft = Draft::sorted_by_source(draft.arcs, draft.outputs, imported.num_states, task);
  }
  draft.finish(imported.num_states, task);
  return to_fsa(std::move(draft), imported.input_symbols, imported.output_symbols);
}

}  // namespace pathsum::detail
