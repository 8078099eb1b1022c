// The part of a `Model` that makes a ready-made graph fit to search.
#include <algorithm>

#include "decode/model.h"
#include "fsa/operation.h"
#include "lang/token_names.h"
#include "lang/token_table.h"
#include "lang/word_match.h"

namespace pathsum::detail::decode {
namespace {

/// Those that a graph's input symbols name, if they number every column and one is the blank.
std::optional<Tokens> tokens_named_by(const Symbols& symbols, const Task& task) {
  std::vector<std::string> names;
  std::optional<std::int64_t> blank;
  for (const auto& [id, symbol] : symbols.entries()) {
    if (is_disambiguation_symbol(symbol)) continue;
    if (id != std::ssize(names)) return std::nullopt;
    if (!blank && as_blank_name(symbol) >= BlankName::padding) blank = id;
    names.push_back(symbol);
  }
  if (!blank) return std::nullopt;
  return TokenTable::make(std::move(names), {.blank = blank}, task.call());
}

template <class IsSilent>
std::vector<Label> labels_where(const Symbols& symbols, IsSilent is_silent) {
  std::vector<Label> labels;
  for (const auto& [id, symbol] : symbols.entries()) {
    if (is_silent(symbol)) labels.push_back(id);
  }
  return labels;
}

/// A transducer in which `#0` and its like, and sentence markers, are epsilons. It is copied only
/// if one of them is in use.
Fsa without_markers(const Fsa& given, const Symbols& words, const Task& task) {
  const auto inputs = labels_where(given.input_symbols(), is_disambiguation_symbol);
  const auto outputs = labels_where(words, [](std::string_view word) {
    return is_disambiguation_symbol(word) || is_epsilon_symbol(word) || word == "<s>" ||
           word == "</s>";
  });
  const Graph graph = Graph::of(given.view(), 0);
  const auto is_among = [](const std::vector<Label>& labels, Label label) {
    return !labels.empty() && std::ranges::binary_search(labels, label);
  };
  bool must_change = !graph.is_transducer || graph.epsilon != kEpsilon;
  for (std::int64_t arc = 0; arc < graph.num_arcs && !must_change; ++arc) {
    must_change = is_among(inputs, graph.arcs[arc].label) ||
                  (graph.outputs[arc] >= 0 && is_among(outputs, graph.outputs[arc]));
  }
  if (!must_change) return given;
  Draft draft(task, true);
  draft.reserve(graph.num_arcs);
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    Arc arc = graph.arcs[index];
    const Label output = graph.output(index);
    if (arc.label == graph.epsilon || is_among(inputs, arc.label)) arc.label = kEpsilon;
    draft.add(arc, output == graph.epsilon || is_among(outputs, output) ? kEpsilon : output);
    task.advance(10);
  }
  draft.finish(graph.final_state(), task);
  return to_fsa(std::move(draft), given.input_symbols(), given.output_symbols());
}

}  // namespace

void Model::read_graph(const Task& task) {
  mode = Mode::graph;
  if (parts.graph->is_batch()) task.fail("graph is a batch, but must be a single automaton");
  if (parts.graph->num_arcs() == 0) task.fail("graph is empty");
  if (parts.words.empty()) parts.words = parts.graph->output_symbols();
  parts.graph =
      without_markers(parts.graph->to(Device::cpu(), task.call().context()), parts.words, task);
  if (!parts.tokens) parts.tokens = tokens_named_by(parts.graph->input_symbols(), task);
  if (parts.tokens) {
    blank = parts.tokens->blank();
    set_alphabet(Alphabet(*parts.tokens, false, false));
  }

  graph = Graph::of(parts.graph->view(), 0);
  adds_ctc = parts.topology == Topology::ctc;
  Label highest_output = -1;
  bool reads_blank = false;
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    const Arc& arc = graph.arcs[index];
    if (arc.label == kEpsilon) {
      epsilon_bits_.resize(graph.num_states / 32 + 1);
      epsilon_bits_[arc.source >> 5] |= 1U << (arc.source & 31);
    }
    reads_blank |= arc.label == blank;
    highest_label = std::max(highest_label, arc.label);
    highest_output = std::max(highest_output, graph.outputs[index]);
    task.advance(2);
  }
  epsilon_bits = epsilon_bits_;
  if (parts.tokens && highest_label >= parts.tokens->size()) {
    task.fail("the graph reads label ", highest_label, ", but there are ", parts.tokens->size(),
              " tokens; read a Kaldi graph with labels=\"shifted\", and give it input symbols that "
              "name any disambiguation symbols");
  }
  if (!parts.words.empty() && highest_output >= 0 && !parts.words.symbol(highest_output)) {
    task.fail("the graph outputs ", highest_output, ", which is not among its words");
  }
  if (adds_ctc && reads_blank) {
    task.fail("the graph reads the blank, ", blank,
              ", so it has a topology already; leave topology out");
  }
  if (!adds_ctc && !reads_blank && parts.tokens) {
    task.call().warn(message("the graph never reads the blank, ", blank,
                             "; if it is an LG, give topology=\"ctc\", and if it is k2's HLG as "
                             "OpenFst's file, read it with labels=\"columns\""));
  }

  if (!parts.lm) return;
  if (parts.words.empty()) task.fail("the graph's words have no names; give the decoder words");
  match_lm_words(highest_output, "the graph's words", task);
}

}  // namespace pathsum::detail::decode
