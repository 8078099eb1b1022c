#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "io/openfst_import.h"
#include "io/openfst_text.h"

namespace pathsum::detail {
namespace {

constexpr const char* kStates = "the file's states";
constexpr const char* kIfAcceptor = "; if this is an acceptor, give acceptor=True";

/// The file's state ids may be huge, and leave gaps. Until all are known, an arc holds a code: the
/// id itself if that fits, and otherwise, below kNoState, where the id is kept.
class StateIds {
 public:
  explicit StateIds(const Task& task) : task_(task), huge_(task.budget(), kStates) {}

  State code_of(std::int64_t id) {
    highest_ = std::max(highest_, id);
    if (id < kMostStates) return static_cast<State>(id);
    huge_.push_back(id);
    return kNoState - next_state(huge_.size(), task_);
  }

  /// Replaces each code with the number of ids below its own. Returns how many ids there are.
  std::int64_t renumber(std::span<Arc> arcs) const {
    const auto for_each_code = [&](auto action) {
      for (Arc& arc : arcs) {  // NOLINT(misc-const-correctness): some actions write
        action(arc.source);
        if (arc.label != kFinal) action(arc.destination);
        task_.advance(10);
      }
    };
    if (huge_.empty() && highest_ < 2 * std::ssize(arcs)) {
      Buffer<State> ranks = task_.buffer<State>(kStates, highest_ + 2);
      for_each_code([&](State code) { ranks[code + 1] = 1; });
      std::partial_sum(ranks.begin(), ranks.end(), ranks.begin());
      if (ranks.back() <= highest_) for_each_code([&](State& code) { code = ranks[code]; });
      return ranks.back();
    }
    const auto id_of = [&](State code) { return code >= 0 ? code : huge_[kNoState - 1 - code]; };
    Buffer<std::int64_t> ids = task_.buffer<std::int64_t>(kStates);
    for_each_code([&](State code) { ids.push_back(id_of(code)); });
    std::ranges::sort(ids, [&](std::int64_t a, std::int64_t b) {
      task_.advance(4);
      return a < b;
    });
    // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile libstdc++'s subrange
    ids.resize(std::unique(ids.begin(), ids.end()) - ids.begin());
    for_each_code([&](State& code) {
      code = next_state(std::ranges::lower_bound(ids, id_of(code)) - ids.begin(), task_);
    });
    return ids.size();
  }

 private:
  const Task& task_;
  Buffer<std::int64_t> huge_;
  std::int64_t highest_ = -1;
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
    Buffer<Arc>& arcs = imported_.draft.arcs;
    imported_.num_states = states_.renumber(arcs);
    if (!arcs.empty()) imported_.start = arcs[0].source;
    keep_last_finals();
    imported_.input_symbols = options_.input_symbols;
    imported_.output_symbols = options_.output_symbols;
    return std::move(imported_);
  }

 private:
  void read_line() {
    const State source = states_.code_of(state_id(fields_[0]));
    const std::size_t count = fields_.size();
    if (count <= 2) {
      imported_.draft.add_final(source, score_at(1));
      return;
    }
    const std::size_t least = options_.acceptor ? 3 : 4;
    if (count < least || count > least + 1) {
      lines_.fail("there are ", count, " fields, but an arc has ", least, " or ", least + 1,
                  count == 3   ? kIfAcceptor
                  : count == 5 ? "; if this is a transducer, leave out acceptor=True"
                               : "");
    }
    const State destination = states_.code_of(state_id(fields_[1]));
    const Label input = inputs_.label_of(fields_[2], lines_, "");
    const Label output = options_.acceptor
                             ? input
                             : outputs_.label_of(fields_[3], lines_, count == 4 ? kIfAcceptor : "");
    imported_.draft.add({source, destination, input, score_at(least)}, output);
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
};

}  // namespace

Fsa read_openfst_text(InputFile& file, const FsaReadOptions& options) {
  Imported imported = TextReader(file, options).read();
  return to_fsa(std::move(imported), options, file);
}

}  // namespace pathsum::detail
