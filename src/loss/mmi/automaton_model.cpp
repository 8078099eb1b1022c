// P as any automaton. Its paths are summed as they are, epsilons and all.
#include <algorithm>

#include "fsa/connect.h"
#include "fsa/operation.h"
#include "fsa/sorting.h"
#include "lang/ctc_expansion.h"
#include "lang/word_match.h"
#include "loss/graph/plan_view.h"
#include "loss/mmi/token_lm.h"

namespace pathsum::detail::mmi {
namespace {

constexpr const char* kModel = "the language model";

/// Each arc's token id, `kEpsilon` or `kFinal`; or nothing, if the tokens lack its symbol.
class ArcTokens {
 public:
  ArcTokens(const Graph& graph, const Symbols& symbols, const Tokens& tokens, const Task& task)
      : graph_(graph),
        symbols_(symbols),
        tokens_(tokens),
        task_(task),
        labels_(task.budget(), kModel) {
    if (symbols.empty()) return;
    for (const Arc& arc : std::span(graph.arcs, graph.num_arcs)) {
      if (arc.label != kFinal && arc.label != graph.epsilon) labels_.push_back(arc.label);
    }
    stoppable_sort(labels_, task);
    // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile libstdc++'s subrange
    labels_.resize(std::unique(labels_.begin(), labels_.end()) - labels_.begin());
    std::vector<std::string_view> words;
    for (const Label label : labels_) {
      const auto symbol = symbols.symbol(label);
      if (!symbol) task.fail("lm has label ", label, ", which its symbols lack");
      if (symbol == tokens.symbols().symbol(tokens.blank())) fail_for_blank(label);
      words.push_back(*symbol);
    }
    matches_ = match_tokens(std::move(words), tokens, task);
  }

  std::optional<Label> of(std::int64_t arc) const {
    const Label label = graph_.arcs[arc].label;
    if (label == kFinal) return kFinal;
    if (label == graph_.epsilon) return kEpsilon;
    if (symbols_.empty()) {
      if (label == tokens_.blank()) fail_for_blank(label);
      if (label < tokens_.size()) return label;
      task_.fail("arc ", arc, " of lm has label ", label, ", but there are ", tokens_.size(),
                 " tokens; give it symbols, or label it with their ids");
    }
    const std::int64_t place = std::ranges::lower_bound(labels_, label) - labels_.begin();
    if (matches_[place] >= 0) return matches_[place];
    // A grammar made for decoding backs off by #0.
    const std::string_view symbol = symbols_.symbol(label).value();
    if (is_disambiguation_symbol(symbol) || is_epsilon_symbol(symbol)) return kEpsilon;
    return std::nullopt;
  }

 private:
  [[noreturn]] void fail_for_blank(Label label) const {
    task_.fail("lm has label ", label,
               ", which is the blank; it must read tokens only, with EPSILON for back-off");
  }

  const Graph& graph_;
  const Symbols& symbols_;
  const Tokens& tokens_;
  const Task& task_;
  Buffer<Label> labels_;  ///< those in use, in order
  Buffer<Label> matches_;
};

class AutomatonLm final : public TokenLm {
 public:
  AutomatonLm(const Fsa& lm, const Tokens& tokens, const Task& task)
      : given_(lm), blank_(tokens.blank()) {
    if (lm.is_batch()) task.fail("lm is a batch, but must be a single automaton");
    const Fsa on_host = lm.to(Device::cpu(), task.call().context());
    const Graph given = Graph::of(on_host.view(), 0);
    graph::check_size(given.num_arcs, task);
    for (const Arc& arc : on_host.view().arcs) scores_.push_back(arc.score);
    sorted_ =
        to_fsa(sorted_by_token(given, ArcTokens(given, lm.input_symbols(), tokens, task), task));
    graph_ = Graph::of(sorted_.view(), 0);

    const Buffer<std::uint8_t> is_useful = useful_states(graph_, task);
    if (graph_.is_empty() || is_useful[0] == 0) task.fail("lm has no path to a final state");
    has_token_.resize(tokens.size());
    for (const Arc& arc : sorted_.view().arcs) {
      if (arc.label >= 0 && is_useful[arc.source] != 0 && is_useful[arc.destination] != 0) {
        has_token_[arc.label] = true;
      }
    }
  }

  State start() const override { return 0; }

  void step(State state, Label label, Formulas& formulas, Buffer<Step>& steps) const override {
    const std::span<const Arc> arcs = graph_.arcs_of(state);
    for (auto arc = std::ranges::lower_bound(arcs, label, {}, &Arc::label);
         arc != arcs.end() && arc->label == label; ++arc) {
      const Label parameter = graph_.outputs[&*arc - graph_.arcs];
      steps.push_back({arc->destination, formulas.parameter(parameter, scores_[parameter])});
    }
  }

  Network denominator(Parameters parameters, const Task& task) const override {
    Network network(parameters, task);
    network.draft = Draft::copy_of(graph_, task);
    for (Label& output : network.draft.outputs) {
      output = network.formulas.new_parameter(output, scores_[output]);
    }
    // Before the topology, which would have each cycle once for every token.
    remove_epsilon_cycles(network, task);
    network.draft = ctc_expansion(network.draft.graph(), blank_, task);
    return network;
  }

  TokenModel with_scores(std::span<const float> scores, const Task& task) const override {
    return given_.with_scores(scores, task.call().context());
  }

 private:
  /// The outputs are the arcs' numbers, and the scores 0.
  static Draft sorted_by_token(const Graph& given, const ArcTokens& tokens, const Task& task) {
    Draft sorted(task, true);
    auto arcs = task.buffer<std::array<Label, 2>>(kModel);
    for (State state = 0; state < given.final_state(); ++state) {
      arcs.clear();
      for (std::int64_t arc = given.begin(state); arc < given.end(state); ++arc) {
        const std::optional<Label> token = tokens.of(arc);
        if (token && given.arcs[arc].score != kImpossible)
          arcs.push_back({*token, static_cast<Label>(arc)});
      }
      stoppable_sort(arcs, task);
      for (const auto [token, arc] : arcs)
        sorted.add({state, given.arcs[arc].destination, token, 0}, arc);
      task.advance(20 * (1 + arcs.size()));
    }
    sorted.finish(std::max(given.final_state(), 0), task);
    return sorted;
  }

  Fsa given_;
  Label blank_;
  Fsa sorted_;
  Graph graph_;
};

}  // namespace

std::unique_ptr<TokenLm> token_lm(const Fsa& lm, const Tokens& tokens, const Task& task) {
  return std::make_unique<AutomatonLm>(lm, tokens, task);
}

}  // namespace pathsum::detail::mmi
