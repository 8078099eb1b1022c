"""A word n-gram G and the lexicon L that spells its words, with disambiguation symbols.

They are laid out as Kaldi's recipes do, so that their composition can be determinized. No label is
0, which OpenFst keeps for epsilon.
"""

import bisect
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import pathsum
from pathsum import EPSILON, FINAL, Fsa

# Among the letters, which are their code points.
BACKOFF_LETTER = 1
PREFIX_MARK = 2


@dataclass(frozen=True)
class Sentence:
    letters: list[int]
    words: list[int]
    score: float


@dataclass(frozen=True)
class SpelledGrammar:
    lexicon: Fsa
    grammar: Fsa
    spellings: dict[int, list[int]]
    """For each of the grammar's input labels."""

    @classmethod
    def of(cls, model: Fsa) -> "SpelledGrammar":
        """`model` backs off by epsilons, and has its words as symbols."""
        assert model.input_symbols is not None
        used = np.unique(model.labels[model.labels > 0]).tolist()
        words = sorted((model.input_symbols.symbol(label), label) for label in used)
        spellings = {
            label: [*map(ord, word), *[PREFIX_MARK] * following.startswith(word)]
            for (word, label), (following, _) in pairwise([*words, ("", 0)])
        }
        backoff = max(used) + 1
        spellings[backoff] = [BACKOFF_LETTER]

        rows, free = [], 1
        for label, letters in spellings.items():
            states = [0, *range(free, free + len(letters) - 1), 0]
            outputs = [label, *[EPSILON] * (len(letters) - 1)]
            rows += [
                (*ends, *sides, 0)
                for ends, *sides in zip(pairwise(states), letters, outputs, strict=True)
            ]
            free += len(letters) - 1
        inputs = np.where(model.labels == EPSILON, backoff, model.labels)
        columns = model.sources, model.destinations, inputs, model.labels, model.scores
        return cls(Fsa(rows, [0]), Fsa(np.column_stack(columns)), spellings)

    def sentences(self, count: int) -> list[Sentence]:
        """Random paths through the grammar, with their scores in float64."""
        random, grammar = np.random.default_rng(0), self.grammar
        starts = np.searchsorted(grammar.sources, np.arange(grammar.num_states))
        sentences = []
        for _ in range(count):
            state, path = 0, []
            while state != grammar.num_states - 1:
                scores = grammar.scores[starts[state] : starts[state + 1]]
                path.append(starts[state] + np.argmax(scores + random.gumbel(size=len(scores))))
                state = grammar.destinations[path[-1]]
            labels = grammar.labels[path[:-1]].tolist()
            sentences.append(
                Sentence(
                    [letter for label in labels for letter in self.spellings[label]],
                    [word for word in grammar.outputs[path].tolist() if word >= 0],
                    math.fsum(grammar.scores[path].tolist()),
                )
            )
        return sentences


def with_fewer_words(model: Fsa, share: float) -> Fsa:
    """The model for a random part of its words, which leaves about that share of its arcs."""
    ranks = np.random.default_rng(0).permutation(model.labels.max() + 1)[model.labels]
    ranks[np.isin(model.labels, [EPSILON, FINAL])] = -1

    def keeping(words: int) -> Fsa:
        return pathsum.connect(model.with_scores(np.where(ranks < words, model.scores, -np.inf)))

    wanted = share * model.num_arcs
    return keeping(bisect.bisect(range(ranks.max()), wanted, key=lambda n: keeping(n).num_arcs))
