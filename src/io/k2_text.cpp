#include "fsa/k2/text.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "core/text.h"
#include "io/files.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kText = "the automaton's text";

/// The fields of one line. A square bracket is a field by itself.
class Fields {
 public:
  Fields(std::string_view line, const LineReader& reader) : rest_(line), reader_(reader) { skip(); }

  bool is_done() const { return rest_.empty(); }
  std::string_view peek() const {
    std::size_t size = 0;
    while (size < rest_.size() && !is_space(rest_[size]) && !is_bracket(rest_[size])) ++size;
    return rest_.substr(0, std::max<std::size_t>(size, 1));
  }
  std::string_view next() {
    const std::string_view field = peek();
    rest_.remove_prefix(field.size());
    skip();
    return field;
  }

  Index integer(const char* what, Index least = std::numeric_limits<Index>::min()) {
    const std::string_view field = next();
    const std::optional<std::int64_t> value = parse_integer(field);
    if (!value || *value < least || *value > std::numeric_limits<Index>::max()) fail(field, what);
    return static_cast<Index>(*value);
  }
  State state() {
    const State number = integer("a state", 0);
    if (number >= kMostStates - 1) reader_.fail("state ", number, " is too high");
    return number;
  }

  /// The last field, which may be left out.
  float score(bool is_cost) {
    if (is_done()) return is_cost ? -0.0F : 0.0F;
    const std::string_view field = next();
    const std::optional<double> value = parse_real(field);
    const double score = is_cost ? -value.value_or(0) : value.value_or(0);
    if (!value || !fits_an_arc(score)) fail(field, is_cost ? "a cost" : "a score");
    if (!is_done()) fail(peek(), "the end of the line");
    return static_cast<float>(score);
  }

  [[noreturn]] void fail(std::string_view field, const char* expected) const {
    reader_.fail("expected ", expected, ", but found ",
                 field.empty() ? "no more" : in_quotes(field),
                 "; check acceptor, num_aux_labels and ragged_label_names");
  }

 private:
  static bool is_space(char letter) { return letter == ' ' || letter == '\t'; }
  static bool is_bracket(char letter) { return letter == '[' || letter == ']'; }
  void skip() {
    while (!rest_.empty() && is_space(rest_.front())) rest_.remove_prefix(1);
  }

  std::string_view rest_;
  const LineReader& reader_;
};

class TextReader {
 public:
  TextReader(bool is_openfst, int plain_columns, int ragged_columns, const Task& task)
      : is_openfst_(is_openfst), task_(task), arcs_(task.buffer<Arc>(kText)) {
    for (int at = 0; at < plain_columns; ++at) plain_.push_back(task.buffer<Index>(kText));
    for (int at = 0; at < ragged_columns; ++at) {
      ragged_.push_back({task.buffer<Index>(kText, 1), task.buffer<Index>(kText)});
    }
  }

  void read(std::string_view line, const LineReader& reader) {
    Fields fields(line, reader);
    if (fields.is_done()) return;
    const State source = fields.state();
    if (start_ == kNoState) start_ = is_openfst_ ? source : 0;
    highest_ = std::max(highest_, source);
    Fields ahead = fields;
    ahead.next();
    if (!ahead.is_done()) {
      read_arc(source, fields);
    } else if (is_openfst_) {
      add_final_arc(source, fields.score(true));
    } else if (!fields.is_done() || last_ != kNoState) {
      reader.fail("k2's form has one final state, with no score; for OpenFst's, use from_openfst");
    } else {
      last_ = source;
    }
  }

  Made finish() && {
    if (is_openfst_) last_ = highest_ + 1;
    if (!arcs_.empty() && last_ != highest_ + (is_openfst_ ? 1 : 0)) {
      task_.fail("the text must have a line for the final state, which is the highest: ", highest_);
    }
    for (Arc& arc : arcs_) {
      arc.source = renumbered(arc.source);
      arc.destination = arc.destination == kNoState ? last_ : renumbered(arc.destination);
    }
    const std::int64_t states = last_ > 0 ? last_ + 1 : 0;
    auto offsets = task_.buffer<std::int64_t>(kText, states + 1);
    Columns columns = sort_by_source(offsets);
    auto state_offsets = task_.buffer<std::int64_t>(kText, 2);
    state_offsets[1] = states;
    Fsa fsa = Writer::frozen(std::move(arcs_), std::move(state_offsets), std::move(offsets), false);
    validate(task_.call(), fsa.view());
    return {std::move(fsa), std::move(columns)};
  }

 private:
  struct Ragged {
    Buffer<Index> splits;
    Buffer<Index> values;
  };

  void read_arc(State source, Fields& fields) {
    const State destination = fields.state();
    highest_ = std::max(highest_, destination);
    const Label label = fields.integer("a label", is_openfst_ ? 0 : kFinal);
    for (Buffer<Index>& column : plain_) column.push_back(fields.integer("an extra label"));
    for (auto& [splits, values] : ragged_) {
      if (const std::string_view field = fields.next(); field != "[") fields.fail(field, "[");
      while (fields.peek() != "]") values.push_back(fields.integer("a label or ]"));
      fields.next();
      splits.push_back(checked_index(values.size(), task_));
    }
    arcs_.push_back({source, destination, label, fields.score(is_openfst_)});
  }

  void add_final_arc(State source, float score) {
    if (score == kImpossible) return;  // which is how OpenFst lists a state that is not final
    arcs_.push_back({source, kNoState, kFinal, score});
    for (Buffer<Index>& column : plain_) column.push_back(kFinal);
    for (Ragged& column : ragged_) column.splits.push_back(column.splits.back());
  }

  /// The start changes places with state 0.
  State renumbered(State state) const { return state == start_ ? 0 : state == 0 ? start_ : state; }

  /// Fills in the offsets, and gives up the columns.
  Columns sort_by_source(Buffer<std::int64_t>& offsets) {
    const Index count = checked_index(arcs_.size(), task_);
    for (const Arc& arc : arcs_) ++offsets[arc.source];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    auto order = task_.buffer<Index>(kText, count);
    // OpenFst's final weights go after their states' arcs.
    for (const bool are_weights : {true, false}) {
      for (Index arc = count - 1; arc >= 0; --arc) {
        if (are_weights != (is_openfst_ && arcs_[arc].label == kFinal)) continue;
        order[--offsets[arcs_[arc].source]] = arc;
      }
    }
    const auto reorder = [&]<class T>(Buffer<T>& items) {
      if (std::ranges::is_sorted(order)) return;
      auto sorted = task_.buffer<T>(kText, count);
      for (Index arc = 0; arc < count; ++arc) sorted[arc] = items[order[arc]];
      items = std::move(sorted);
    };
    reorder(arcs_);
    Columns columns;
    for (Buffer<Index>& column : plain_) {
      reorder(column);
      columns.push_back(Column::of(std::move(column)));
    }
    for (const auto& [splits, values] : ragged_) {
      const Vector view(values.data(), {values.size()});
      const Columns taken = take_rows({splits, values.size()}, order, view, task_);
      columns.insert(columns.end(), taken.begin(), taken.end());
    }
    return columns;
  }

  bool is_openfst_;
  const Task& task_;
  Buffer<Arc> arcs_;
  std::vector<Buffer<Index>> plain_;
  std::vector<Ragged> ragged_;
  State start_ = kNoState;
  State highest_ = kNoState;
  State last_ = kNoState;
};

}  // namespace

Made read_text(std::string_view text, bool is_openfst, int plain_columns, int ragged_columns,
               const Task& task) {
  InputFile file(text, "the text", task);
  LineReader lines(file);
  TextReader reader(is_openfst, plain_columns, ragged_columns, task);
  while (const auto line = lines.next()) reader.read(*line, lines);
  return std::move(reader).finish();
}

std::string write_text(const Fsa& a, bool is_openfst, std::span<const Indexes> plain_columns,
                       std::span<const Lists> ragged_columns, const Task& task) {
  std::string text;
  text.reserve(32 * a.num_arcs());
  const auto put = [&](std::int64_t number) {
    append_number(text, number);
    text += ' ';
  };
  for (std::int64_t index = 0; index < a.num_arcs(); ++index) {
    const Arc& arc = a.view().arcs[index];
    put(arc.source);
    if (!is_openfst || arc.label != kFinal) {
      put(arc.destination);
      put(arc.label);
      for (const Indexes& column : plain_columns) put(column[index]);
      for (const Lists& column : ragged_columns) {
        text += "[ ";
        std::ranges::for_each(column.of(index, task), put);
        text += "] ";
      }
    }
    constexpr int kDigits = 6;
    std::array<char, 32> digits{};
    const float shown = is_openfst ? -arc.score : arc.score;
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), shown,
                                             std::chars_format::general, kDigits)
                                   .ptr);
    text += '\n';
    task.advance(200);
  }
  if (!is_openfst && a.num_states() > 0) text += std::to_string(a.num_states() - 1) + '\n';
  return text;
}

}  // namespace pathsum::detail::k2
