#include "io/openfst_import.h"

#include <algorithm>

#include "fsa/operation.h"

namespace pathsum::detail {
namespace {

/// With no branch on the label, since epsilons come in no pattern.
Label label_of(Label in_file, FileLabels labels) {
  if (labels == FileLabels::columns) return in_file;
  return in_file + kEpsilon * static_cast<Label>(in_file == 0) -
         static_cast<Label>(labels == FileLabels::shifted) * static_cast<Label>(in_file > 0);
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
  bool is_sorted = true;
  State previous = 0;
  for (Arc& arc : draft.arcs) {
    if (start != 0) {
      arc.source = moved(arc.source);
      arc.destination = moved(arc.destination);
    }
    arc.label = label_of(arc.label, options.labels);
    is_sorted &= std::exchange(previous, arc.source) <= arc.source;
  }
  for (Label& output : draft.outputs) output = label_of(output, FileLabels::symbols);
  task.advance(4 * draft.arcs.size());
  if (!is_sorted) {
    draft = Draft::sorted_by_source(draft.arcs, draft.outputs, imported.num_states, task);
  }
  draft.finish(imported.num_states, task);
  return to_fsa(std::move(draft), imported.input_symbols, imported.output_symbols);
}

}  // namespace pathsum::detail
