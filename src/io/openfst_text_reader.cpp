#include <algorithm>
#include <numeric>

#include "core/hash_index.h"
#include "core/text.h"
#include "io/openfst_import.h"
#include "io/openfst_text.h"

namespace pathsum::detail {
namespace {

constexpr const char* kStates = "the file's states";
constexpr const char* kIfAcceptor = "; if this is an acceptor, give acceptor=True";

/// The file's state ids may be huge, and leave gaps, so they are numbered as they come.
class StateIds {
 public:
  explicit StateIds(const Task& task)
      : task_(task), ids_(task.budget(), kStates), index_(task.budget(), kStates) {}

  std::int64_t size() const { return ids_.size(); }

  State number_of(std::int64_t id) {
    const State next = next_state(size(), task_);
    const State number =
        index_.find_or_add(hash_with(0, id), next, [&](State known) { return ids_[known] == id; });
    if (number == next) ids_.push_back(id);
    return number;
  }

  /// For each number, how many ids are below its own.
  Buffer<State> ranks() const {
    Buffer<State> ranks = task_.buffer<State>(kStates, size());
    if (std::ranges::all_of(ids_, [&](std::int64_t id) { return id < size(); })) {
      std::ranges::transform(ids_, ranks.begin(), [](auto id) { return static_cast<State>(id); });
      return ranks;
    }
    Buffer<State> order = task_.buffer<State>(kStates, size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](State a, State b) {
      task_.advance(4);
      return ids_[a] < ids_[b];
    });
    for (State rank = 0; rank < size(); ++rank) ranks[order[rank]] = rank;
    return ranks;
  }

 private:
  const Task& task_;
  Buffer<std::int64_t> ids_;
  HashIndex index_;
};

/// The inputs or the outputs.
class Side {
 public:
  Side(const Symbols& table, const char* table_name) : table_(table), table_name_(table_name) {}

  /// `hint` ends the error for a number that is no label.
  Label label_of(std::string_view field, const LineReader& lines, const char* hint) {
    if (!is_symbolic_) is_symbolic_ = starts_symbols(field);
    if (*is_symbolic_) {
      if (const auto id = table_.id(field)) return *id;
      lines.fail(in_quotes(field), " is not in ", table_name_,
                 parse_integer(field)
                     ? "; if the labels are ids, read the file without tables, and "
                       "then call with_symbols"
                 : parse_real(field) ? hint
                                     : "");
    }
    const auto id = parse_integer(field);
    if (id && *id >= 0 && *id <= std::numeric_limits<Label>::max()) return static_cast<Label>(*id);
    if (id == kFinal) {
      lines.fail("label -1 is a final arc of k2's text form, but this must be OpenFst's, ",
                 "which has costs and final states");
    }
    if (parse_real(field)) {
      lines.fail("label ", in_quotes(field), " is not a whole number from 0 to 2147483647", hint);
    }
    if (table_.empty()) lines.fail("label ", in_quotes(field), " is a symbol; give ", table_name_);
    lines.fail("label ", in_quotes(field), " is a symbol, but the first is an id not in ",
               table_name_);
  }

 private:
  /// Beside a table, labels are ids only if no id could be mistaken for a symbol.
  bool starts_symbols(std::string_view first) const {
    const auto is_number = [](const auto& entry) {
      return parse_integer(entry.symbol).has_value();
    };
    return !table_.empty() &&
           (!parse_integer(first) || std::ranges::any_of(table_.entries(), is_number));
  }

  const Symbols& table_;
  const char* table_name_;
  std::optional<bool> is_symbolic_;
};

class TextReader {
 public:
  TextReader(InputFile& file, const FsaReadOptions& options)
      : options_(options),
        lines_(file),
        imported_(file.task()),
        states_(file.task()),
        inputs_(options.input_symbols, "input_symbols"),
        outputs_(options.output_symbols, "output_symbols") {}

  Imported read() && {
    while (const auto line = lines_.next()) {
      split_fields(*line, fields_);
      if (!fields_.empty()) read_line();
    }
    const Buffer<State> ranks = states_.ranks();
    for (Arc& arc : imported_.draft.arcs) {
      arc.source = ranks[arc.source];
      if (arc.label != kFinal) arc.destination = ranks[arc.destination];
    }
    imported_.num_states = ranks.size();
    if (!ranks.empty()) imported_.start = ranks[0];
    keep_last_finals();
    imported_.input_symbols = options_.input_symbols;
    imported_.output_symbols = options_.output_symbols;
    return std::move(imported_);
  }

 private:
  void read_line() {
    // Most lines start as the one before did.
    const std::int64_t source_id = state_id(fields_[0]);
    if (std::exchange(source_id_, source_id) != source_id) source_ = states_.number_of(source_id);
    const std::size_t count = fields_.size();
    if (count <= 2) {
      imported_.draft.add_final(source_, score_at(1));
      return;
    }
    const std::size_t least = options_.acceptor ? 3 : 4;
    if (count < least || count > least + 1) {
      lines_.fail("there are ", count, " fields, but an arc has ", least, " or ", least + 1,
                  count == 3   ? kIfAcceptor
                  : count == 5 ? "; if this is a transducer, leave out acceptor=True"
                               : "");
    }
    const State destination = states_.number_of(state_id(fields_[1]));
    const Label input = inputs_.label_of(fields_[2], lines_, "");
    const Label output = options_.acceptor
                             ? input
                             : outputs_.label_of(fields_[3], lines_, count == 4 ? kIfAcceptor : "");
    imported_.draft.add({source_, destination, input, score_at(least)}, output);
  }

  std::int64_t state_id(std::string_view field) const {
    const auto id = parse_integer(field);
    if (id && *id >= 0) return *id;
    lines_.fail(
        "state ", in_quotes(field), " is not a whole number from 0",
        imported_.draft.arcs.empty() ? "; is this an automaton, in OpenFst's text form?" : "");
  }

  float score_at(std::size_t index) const {
    if (index >= fields_.size()) return 0;
    const std::string_view field = fields_[index];
    const auto cost = parse_real(field);
    if (!cost) {
      lines_.fail("cost ", in_quotes(field), " is not a number",
                  field.find(',') == std::string_view::npos
                      ? ""
                      : "; decimals take a point, and a Kaldi lattice needs lattice-to-fst");
    }
    const float score = score_of_cost(*cost);
    if (score == kInfinity<float>)
      lines_.fail("cost ", in_quotes(field), " is below float32's range");
    return score;
  }

  /// As in OpenFst, a state's last final line holds, and Infinity there means that it is not final.
  void keep_last_finals() {
    Draft& draft = imported_.draft;
    auto is_settled = lines_.file().task().buffer<bool>(kStates, imported_.num_states);
    for (std::int64_t index = draft.arcs.size(); index-- > 0;) {
      Arc& arc = draft.arcs[index];
      if (arc.label == kFinal && std::exchange(is_settled[arc.source], true))
        arc.score = kImpossible;
    }
    std::int64_t kept = 0;
    for (std::int64_t index = 0; index < draft.arcs.size(); ++index) {
      if (draft.arcs[index].label == kFinal && draft.arcs[index].score == kImpossible) continue;
      draft.arcs[kept] = draft.arcs[index];
      draft.outputs[kept++] = draft.outputs[index];
    }
    draft.arcs.resize(kept);
    draft.outputs.resize(kept);
  }

  const FsaReadOptions& options_;
  LineReader lines_;
  Imported imported_;
  StateIds states_;
  Side inputs_;
  Side outputs_;
  std::vector<std::string_view> fields_;
  std::int64_t source_id_ = -1;
  State source_ = kNoState;
};

}  // namespace

Fsa read_openfst_text(InputFile& file, const FsaReadOptions& options) {
  Imported imported = TextReader(file, options).read();
  return to_fsa(std::move(imported), options, file);
}

}  // namespace pathsum::detail
