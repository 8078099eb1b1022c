// The exact sum over a hypothesis's alignments, as a graph sum over every token sequence that says
// its words: any pronunciation or split into pieces, with any separators and special tokens. Where
// the tokens themselves are scored, by a model of them or a graph, only its own sequence counts.
#include "decode/lattice.h"
#include "fsa/determinize.h"
#include "lang/ctc_expansion.h"
#include "loss/graph/backends.h"

namespace pathsum::detail::decode {
namespace {

constexpr const char* kSpellings = "the ways to say a hypothesis";

class Spellings {
 public:
  Spellings(const Model& model, const Task& task)
      : model_(model), task_(task), arcs_(task.budget(), kSpellings) {
    for (Label token = 0; token < model.parts.tokens->size(); ++token) {
      const TokenMeaning& meaning = model.alphabet[token];
      if (token == model.blank) continue;
      if (meaning.is_silent) {
        silent_.push_back(token);
      } else if (meaning.symbol_count == 0) {
        breaks_.push_back(token);
      } else if (const std::string& text = model.spelling.text_of(token); !text.empty()) {
        by_first_byte_[static_cast<unsigned char>(text[0])].push_back(token);
      }
    }
  }

  Draft of(std::span<const WordRuns> words) {
    arcs_.clear();
    states_ = 0;
    gap_ = new_state();
    after_word_ = kNoState;
    for (const WordRuns& word : words) {
      add_breaks();
      const State end = new_state();
      add_word(word, end);
      after_word_ = end;
      gap_ = new_state();
    }
    add_breaks();
    for (const State last : {gap_, after_word_}) {
      if (last != kNoState) arcs_.push_back({last, kNoState, kFinal, 0});
    }
    Draft draft = Draft::sorted_by_source(arcs_, {}, states_, task_);
    draft.finish(states_, task_);
    return determinize(draft.graph(), Semiring::tropical, task_);
  }

 private:
  State new_state() {
    const State state = next_state(states_++, task_);
    for (const Label token : silent_) arcs_.push_back({state, state, token, 0});
    return state;
  }

  void add_breaks() {
    for (const Label token : breaks_) add(gap_, gap_, token);
  }

  void add(State source, State destination, Label token) {
    arcs_.push_back({source, destination, token, 0});
    if (source == gap_ && after_word_ != kNoState &&
        model_.alphabet[token].before != Break::never) {
      arcs_.push_back({after_word_, destination, token, 0});
    }
  }

  void add_chain(std::span<const Label> tokens, State end) {
    State source = gap_;
    for (const Label& token : tokens) {
      const State next = &token == &tokens.back() ? end : new_state();
      add(std::exchange(source, next), next, token);
    }
  }

  void add_word(const WordRuns& word, State end) {
    if (word.word != kSpelled) {
      for (const auto& each : model_.parts.lexicon->pronunciations(word.word))
        add_chain(each.tokens, end);
      return;
    }
    std::string text;
    for (const Path::Run& run : word.runs) text += model_.spelling.text_of(run.token);
    std::vector<State> places{gap_};
    while (places.size() < text.size()) places.push_back(new_state());
    places.push_back(end);
    for (std::size_t at = 0; at < text.size(); ++at) {
      for (const Label token : by_first_byte_[static_cast<unsigned char>(text[at])]) {
        const std::string& piece = model_.spelling.text_of(token);
        if ((at == 0 || model_.alphabet[token].before != Break::always) &&
            std::string_view(text).substr(at).starts_with(piece)) {
          add(places[at], places[at + piece.size()], token);
        }
        task_.advance(3);
      }
    }
  }

  const Model& model_;
  const Task& task_;
  std::vector<Label> silent_;
  std::vector<Label> breaks_;
  std::array<std::vector<Label>, 256> by_first_byte_;
  Buffer<Arc> arcs_;
  std::int64_t states_ = 0;
  State gap_ = 0;  ///< before the word in hand, after any break
  State after_word_ = kNoState;
};

Draft own_tokens(const Path& path, const Task& task) {
  Draft chain(task, false);
  State state = 0;
  for (const Path::Run& run : path.runs) {
    chain.add({state, state + 1, run.token, 0}, run.token);
    ++state;
  }
  chain.add_final(state, 0);
  chain.finish(state + 1, task);
  return chain;
}

}  // namespace

std::vector<double> sum_alignments(std::span<const Path> paths, const LatticeState& lattice,
                                   const Task& task) {
  const Model& model = *lattice.setup->model;
  const std::int64_t frames = lattice.graph.frames();
  if (frames == 0) return std::vector<double>(paths.size());
  std::optional<Spellings> spellings;
  if (model.mode != Mode::graph && !model.has_token_lm && lattice.graph.is_complete)
    spellings.emplace(model, task);

  const Scores scores(lattice.scores.items.data(),
                      {1, frames, std::ssize(lattice.scores.items) / frames});
  const Counts counts{std::vector{static_cast<std::int32_t>(frames)}, {}};
  std::vector<double> sums;
  for (const Path& path : paths) {
    Draft tokens = spellings ? spellings->of(words_of(path, model)) : own_tokens(path, task);
    tokens.outputs.resize(tokens.arcs.size(), kEpsilon);
    graph::Network network(graph::Parameters::fixed, task);
    network.draft = ctc_expansion(tokens.graph(), model.blank, task);
    const graph::Plan plan(std::move(network), graph::Shape::chain, task);
    const Context context{.threads = 1,
                          .memory_limit = task.call().context().memory_limit,
                          .progress = [&](double) { task.advance(1 << 20); }};
    graph::sum(Call(task.call().operation(), context),
               {.scores = scores, .totals = MutableVector(&sums.emplace_back(), {1})},
               {{&plan, 1}, counts, false, context.memory_limit - task.budget().available()});
    task.advance(frames * plan.view().nodes);
  }
  return sums;
}

}  // namespace pathsum::detail::decode
