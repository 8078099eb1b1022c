#include "loss/mmi/numerator.h"

#include <algorithm>

#include "core/text.h"
#include "fsa/connect.h"
#include "fsa/determinize.h"
#include "lang/ctc_expansion.h"

namespace pathsum::detail::mmi {
namespace {

constexpr const char* kNumerator = "a numerator";

Draft chain_of(std::span<const Label> tokens, const Task& task) {
  Draft chain(task, false);
  chain.reserve(std::ssize(tokens) + 1);
  State state = 0;
  for (const Label token : tokens) {
    chain.add({state, state + 1, token, 0}, token);
    ++state;
  }
  chain.add_final(state, 0);
  chain.finish(state + 1, task);
  return chain;
}

bool is_sayable(const Lexicon::Pronunciation& pronunciation, const TokenLm& lm) {
  return std::ranges::all_of(pronunciation.tokens, [&](Label token) { return lm.has(token); });
}

/// An acceptor with one path for each distinct token sequence that pronounces the words.
Draft spellings_of(std::span<const Label> words, const Numerators& numerators, const Task& task) {
  const std::optional<Label> separator = numerators.tokens.separator();
  auto arcs = task.buffer<Arc>(kNumerator);
  std::int64_t states = 1;
  State before = 0;
  bool has_choices = false;
  for (const Label word : words) {
    if (separator && before != 0) {
      const State separated = next_state(states++, task);
      arcs.push_back({std::exchange(before, separated), separated, *separator, 0});
    }
    const State after = next_state(states++, task);
    const std::int64_t first_arc = arcs.size();
    for (const auto& pronunciation : numerators.lexicon->pronunciations(word)) {
      if (!is_sayable(pronunciation, numerators.lm)) continue;
      has_choices |= arcs.size() > first_arc;
      State source = before;
      for (const Label& token : pronunciation.tokens) {
        const State next =
            &token == &pronunciation.tokens.back() ? after : next_state(states++, task);
        arcs.push_back({std::exchange(source, next), next, token, 0});
      }
    }
    before = after;
  }
  arcs.push_back({before, kNoState, kFinal, 0});
  Draft spellings = Draft::sorted_by_source(arcs, {}, states, task);
  spellings.finish(states, task);
  // Two choices of pronunciations may give one sequence: "a" + "b c", and "a b" + "c".
  return has_choices ? determinize(spellings.graph(), Semiring::tropical, task)
                     : std::move(spellings);
}

/// The paths of P that read one of the spellings, which have no epsilons.
Network scored(const Graph& spellings, const TokenLm& lm, Parameters parameters, const Task& task) {
  using Pair = std::array<State, 2>;
  Network network(parameters, task);
  auto pairs = task.buffer<Pair>(kNumerator);
  auto steps = task.buffer<Step>(kNumerator);
  HashIndex index(task.budget(), kNumerator);
  index.reserve(2 * std::int64_t{spellings.num_states});
  const auto number = [&](const Pair& pair) {
    const State fresh = next_state(pairs.size(), task);
    const State found = index.find_or_add(hash_with(hash_with(0, pair[0]), pair[1]), fresh,
                                          [&](State known) { return pairs[known] == pair; });
    if (found == fresh) pairs.push_back(pair);
    return found;
  };
  number({0, lm.start()});
  for (State source = 0; source < pairs.size(); ++source) {
    const Pair pair = pairs[source];
    const auto follow = [&](Label label, State destination) {
      steps.clear();
      lm.step(pair[1], label, network.formulas, steps);
      for (const auto [next, term] : steps) {
        network.add(source, label == kFinal ? kNoState : number({destination, next}), label, term);
      }
      task.advance(50 * (1 + steps.size()));
    };
    follow(kEpsilon, pair[0]);
    for (const Arc& arc : spellings.arcs_of(pair[0])) follow(arc.label, arc.destination);
  }
  network.draft.finish(pairs.size(), task);
  trim(network.draft, task);
  return network;
}

/// Makes every path read nothing. A single path becomes a single arc.
void silence(Network& network, const Task& task) {
  Draft& draft = network.draft;
  if (draft.arcs.empty() || draft.arcs.size() != draft.graph().final_state()) {
    for (Arc& arc : draft.arcs) arc.label = arc.label == kFinal ? kFinal : kEpsilon;
    return;
  }
  // In pairs, so that the formulas are shallow.
  Buffer<Term>& terms = draft.outputs;
  for (std::int64_t stride = 1; stride < terms.size(); stride *= 2) {
    for (std::int64_t at = 0; at + stride < terms.size(); at += 2 * stride) {
      terms[at] = network.formulas.times(terms[at], terms[at + stride]);
    }
  }
  const Term whole = terms[0];
  draft = Draft(task, true);
  network.add(0, kNoState, kFinal, whole);
  draft.finish(1, task);
}

}  // namespace

void Numerators::check(std::span<const Label> target, std::int64_t utterance,
                       const Call& call) const {
  const auto named = [&](const Symbols& symbols, Label id) {
    return message(in_quotes(symbols.symbol(id).value()), " (id ", id, ")");
  };
  for (std::size_t position = 0; position < target.size(); ++position) {
    const Label id = target[position];
    const auto fail = [&](const std::string& what, const auto&... why) {
      call.fail("the target of utterance ", utterance, " holds ", what, " at position ", position,
                ", ", why...);
    };
    const auto fail_for = [&](const std::string& what, const std::string& which) {
      fail(what, which, " the language model lacks; estimate it on text that has every token");
    };
    if (!lexicon) {
      if (!lm.has(id)) fail_for(named(tokens.symbols(), id), "which");
      continue;
    }
    const auto pronunciations = lexicon->pronunciations(id);
    if (pronunciations.empty()) fail(message(id), "which is not the id of a word in the lexicon");
    if (std::ranges::none_of(pronunciations,
                             [&](const auto& one) { return is_sayable(one, lm); })) {
      const Label token = *std::ranges::find_if_not(pronunciations[0].tokens,
                                                    [&](Label each) { return lm.has(each); });
      fail_for(named(lexicon->words(), id),
               message("whose token ", named(tokens.symbols(), token)));
    }
    if (const auto separator = tokens.separator();
        position > 0 && separator && !lm.has(*separator)) {
      fail_for(named(lexicon->words(), id),
               message("after the separator ", named(tokens.symbols(), *separator), ", which"));
    }
  }
}

graph::Plan Numerators::plan(std::span<const Label> target, const Task& task) const {
  const Draft spellings = lexicon ? spellings_of(target, *this, task) : chain_of(target, task);
  Network network = scored(spellings.graph(), lm, parameters, task);
  if (lexicon) {
    network.draft = ctc_expansion(network.draft.graph(), tokens.blank(), task);
  } else {
    silence(network, task);
  }
  return {std::move(network), graph::Shape::chain, task};
}

std::int64_t Numerators::frames_needed(std::span<const Label> words, std::int64_t enough,
                                       const Task& task) const {
  std::int64_t plenty = 0;
  for (const Label word : words) {
    const auto pronunciations = lexicon->pronunciations(word);
    const auto first =
        std::ranges::find_if(pronunciations, [&](const auto& one) { return is_sayable(one, lm); });
    plenty += std::ssize(first->tokens) + 1;
    for (std::size_t at = 1; at < first->tokens.size(); ++at) {
      plenty += first->tokens[at] == first->tokens[at - 1] ? 1 : 0;
    }
  }
  if (plenty <= enough) return plenty;

  Draft spellings = spellings_of(words, *this, task);
  spellings.outputs.resize(spellings.arcs.size());
  const Draft alignments = ctc_expansion(spellings.graph(), tokens.blank(), task);
  const Graph graph = alignments.graph();
  auto arcs_to = task.buffer<std::int64_t>(kNumerator, graph.num_states, -1);
  auto queue = task.buffer<State>(kNumerator, 1, 0);
  arcs_to[0] = 0;
  for (std::int64_t at = 0; at < queue.size(); ++at) {
    for (const Arc& arc : graph.arcs_of(queue[at])) {
      if (arcs_to[arc.destination] >= 0) continue;
      arcs_to[arc.destination] = arcs_to[arc.source] + 1;
      queue.push_back(arc.destination);
    }
  }
  return arcs_to.back() - 1;
}

}  // namespace pathsum::detail::mmi
