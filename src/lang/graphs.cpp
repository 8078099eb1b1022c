#include "pathsum/graphs.h"

#include <cmath>
#include <utility>

#include "fsa/connect.h"
#include "fsa/operation.h"
#include "lang/ctc_expansion.h"
#include "lang/grammar_words.h"
#include "lang/word_trees.h"

namespace pathsum {
namespace detail {
namespace {

/// State 0 is before a word. With a separator, state 1 is after one.
Draft word_loop(const Lexicon& lexicon, const Task& task) {
  const std::optional<Label> separator = lexicon.tokens().separator();
  const State after_word = separator ? 1 : 0;
  Draft loop(task, true);
  std::int64_t states = after_word + 1;
  for (const auto& [word, tokens, probability] : lexicon.pronunciations()) {
    const State next = tokens.size() == 1 ? after_word : next_state(states, task);
    loop.add({0, next, tokens[0], static_cast<float>(std::log(probability))}, word);
    states += std::ssize(tokens) - 1;
  }
  next_state(states, task);
  for (State source = 0; source <= after_word; ++source) {
    if (separator) loop.add({source, 0, *separator, 0}, kEpsilon);
    loop.add_final(source, 0);
  }
  State source = after_word + 1;
  for (const auto& [word, tokens, probability] : lexicon.pronunciations()) {
    for (std::size_t at = 1; at < tokens.size(); ++at, ++source) {
      loop.add({source, at + 1 == tokens.size() ? after_word : source + 1, tokens[at], 0},
               kEpsilon);
    }
    task.advance(5 * std::ssize(tokens));
  }
  loop.finish(states, task);
  trim(loop, task);
  return loop;
}

Fsa grammar_of(const WordModel& lm, const Call& call) {
  if (const NgramLm* ngrams = std::get_if<NgramLm>(&lm))
    return ngrams->to_fsa({}, {}, call.context());
  const Fsa& grammar = std::get<Fsa>(lm);
  if (grammar.is_batch()) call.fail("lm is a batch, but must be a single automaton");
  return grammar.to(Device::cpu(), call.context());
}

enum class Reads : std::uint8_t { tokens, frames };

Fsa decoding_graph(const Call& call, const LexiconOrTokens& given, const WordModel& lm,
                   Reads reads) {
  constexpr double kWorkPerArc = 500;
  Fsa grammar = grammar_of(lm, call);
  const double work = kWorkPerArc * static_cast<double>(grammar.num_arcs());
  const Fsa result = run_task(call, work, [&](const Task& task) {
    auto [lexicon, words] = grammar_words(given, grammar, std::holds_alternative<Fsa>(lm), task);
    Draft graph = word_trees(lexicon, Graph::of(grammar.view(), 0), words, task);
    // The expansion is the peak, and needs neither.
    grammar = {};
    words = {};
    if (reads == Reads::frames)
      graph = ctc_expansion(graph.graph(), lexicon.tokens().blank(), task);
    return to_fsa(std::move(graph), lexicon.tokens().symbols(), lexicon.words());
  });
  const Fsa* automaton = std::get_if<Fsa>(&lm);
  return automaton == nullptr ? result : result.to(automaton->device(), call.context());
}

}  // namespace
}  // namespace detail

Fsa build_l(const Lexicon& lexicon, const Context& context) {
  using namespace detail;
  const double work = 50 * static_cast<double>(lexicon.pronunciations().size());
  return run_task(Call("build_l", context), work, [&](const Task& task) {
    return to_fsa(word_loop(lexicon, task), lexicon.tokens().symbols(), lexicon.words());
  });
}

Fsa build_lg(const LexiconOrTokens& lexicon, const WordModel& lm, const Context& context) {
  using namespace detail;
  return decoding_graph(Call("build_lg", context), lexicon, lm, Reads::tokens);
}

Fsa build_hlg(const LexiconOrTokens& lexicon, const WordModel& lm, const Context& context) {
  using namespace detail;
  return decoding_graph(Call("build_hlg", context), lexicon, lm, Reads::frames);
}

}  // namespace pathsum
