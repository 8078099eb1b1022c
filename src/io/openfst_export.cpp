#include "io/openfst_export.h"

#include <string>
#include <vector>

namespace pathsum::detail {
namespace {

constexpr Label kHighestLabel = std::numeric_limits<Label>::max();
constexpr const char* kOwnFormat = "pathsum's own format, .fsa";

/// What decides the forms that an automaton can take.
struct Census {
  bool has_epsilon_input = false;
  bool has_epsilon_output = false;
  bool has_input_0 = false;
  bool has_output_0 = false;
  bool has_highest_input = false;
  std::int64_t plain_arcs = 0;
  std::int64_t further_finals = 0;

  explicit Census(const Fsa& fsa) {
    const Graph graph = Graph::of(fsa.view(), 0);
    const auto entries = fsa.input_symbols().entries();
    has_highest_input = !entries.empty() && entries.back().id == kHighestLabel;
    State last_final = kNoState;
    for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
      const Arc& arc = graph.arcs[index];
      if (arc.label == kFinal) {
        if (arc.score == kImpossible) continue;
        if (std::exchange(last_final, arc.source) == arc.source) ++further_finals;
        continue;
      }
      ++plain_arcs;
      has_epsilon_input |= arc.label == graph.epsilon;
      has_epsilon_output |= graph.output(index) == graph.epsilon;
      has_input_0 |= arc.label == 0;
      has_output_0 |= graph.is_transducer && graph.outputs[index] == 0;
      has_highest_input |= arc.label == kHighestLabel;
    }
    has_input_0 &= graph.epsilon != 0;
    has_output_0 &= graph.epsilon != 0;
  }

  /// Null if the form loses nothing.
  const char* loss_under(FileLabels labels) const {
    if (has_output_0) return "an arc outputs label 0, which OpenFst's formats keep for epsilon";
    if (labels == FileLabels::symbols && has_input_0) {
      return "an arc has label 0, which labels=\"symbols\" would turn into epsilon";
    }
    if (labels == FileLabels::columns && has_epsilon_input) {
      return "an arc is labelled EPSILON, which labels=\"columns\" would turn into label 0";
    }
    if (labels == FileLabels::columns && further_finals > 0) {
      return "a state has several final arcs, which takes an epsilon that labels=\"columns\" lacks";
    }
    if (labels == FileLabels::shifted && has_highest_input) {
      return "labels=\"shifted\" has no room for label 2147483647";
    }
    return nullptr;
  }

  const char* lossless_form() const {
    if (loss_under(FileLabels::symbols) == nullptr) return "labels=\"symbols\"";
    if (loss_under(FileLabels::shifted) == nullptr) return "labels=\"shifted\"";
    return loss_under(FileLabels::columns) == nullptr ? "labels=\"columns\"" : kOwnFormat;
  }
};

/// OpenFst cannot print an arc whose label its table lacks, so an epsilon in use is given a name.
Symbols file_table(const Symbols& symbols, Label shift, bool uses_epsilon) {
  if (symbols.empty() || (shift == 0 && (!uses_epsilon || symbols.symbol(0)))) return symbols;
  std::string epsilon = "<eps>";
  while (symbols.id(epsilon)) epsilon += '_';
  std::vector<Symbols::Entry> entries{{0, epsilon}};
  for (const auto& [id, symbol] : symbols.entries()) entries.push_back({id + shift, symbol});
  return Symbols::from_entries(std::move(entries));
}

}  // namespace

Exported::Exported(const Fsa& fsa, FileLabels labels, const Task& task)
    : task_(task), shift_(labels == FileLabels::shifted ? 1 : 0) {
  if (fsa.is_batch()) {
    task.fail("this is a batch of ", fsa.size(), ", but OpenFst's formats hold one automaton; ",
              "write each member by itself, or use ", kOwnFormat);
  }
  graph_ = Graph::of(fsa.view(), 0);
  const Census census(fsa);
  if (const char* loss = census.loss_under(labels))
    task.fail(loss, "; use ", census.lossless_form());
  const bool adds_arcs = census.further_finals > 0;
  num_states_ = graph_.is_empty() || adds_arcs ? graph_.num_states : graph_.num_states - 1;
  num_arcs_ = census.plain_arcs + census.further_finals;
  input_symbols_ = file_table(fsa.input_symbols(), shift_, census.has_epsilon_input || adds_arcs);
  output_symbols_ =
      is_transducer() ? file_table(fsa.output_symbols(), 0, census.has_epsilon_output || adds_arcs)
                      : input_symbols_;
}

}  // namespace pathsum::detail
