"""Automata that can be determinized or made smaller, and checks of the results."""

import itertools
from collections import Counter

import numpy as np
import pytest
from automata_truth import language, score_of

from pathsum import EPSILON, FINAL, Fsa

SEMIRINGS = ["tropical", "log"]


def in_quarters(fsa):
    return fsa.with_scores(np.round(4 * fsa.scores) / 4)


def nth_from_end(n):
    """Strings whose nth label from the end is 1. Deterministic, it needs 2**n states."""
    chain = [(state, state + 1, label, 0) for state in range(1, n) for label in (1, 2)]
    return Fsa([(0, 0, 1, 0), (0, 0, 2, 0), (0, 1, 1, 0), *chain], [n])


def functional_transducer(seed, *, epsilons=2):
    """A few pairs of strings, each on several paths that line its two sides up differently."""
    random = np.random.default_rng(seed)

    def string():
        return tuple(random.integers(1, 3, random.integers(0, 5)))

    def padded(labels, length):
        side = np.full(length, EPSILON)
        side[np.sort(random.choice(length, len(labels), replace=False))] = labels
        return side

    rows, finals, free = [], {}, 1
    for labels, outputs in {string(): string() for _ in range(7)}.items():
        for _ in range(random.integers(1, 4)):
            length = max(len(labels), len(outputs)) + random.integers(0, epsilons + 1)
            state = 0
            for label, output in zip(padded(labels, length), padded(outputs, length), strict=True):
                rows.append((state, free, label, output, random.normal()))
                state, free = free, free + 1
            finals[state] = random.normal()
    return Fsa(rows, finals)


def deterministic_rows(random, states):
    """Cyclic, with (source, destination, label, output, score) in quarters, and the finals."""
    rows = [
        (state, random.integers(states), label, random.choice([EPSILON, EPSILON, 1, 2]), score / 4)
        for state in range(states)
        for label, score in enumerate(random.integers(-8, 0, 2), 1)
        if random.random() < 0.8
    ]
    return rows, {state: -state / 4 for state in random.choice(states, 2)}


def twinned_fsa(seed, *, transducer=False, deterministic=False, epsilon_cycles=False):
    """Three copies of a cyclic deterministic automaton, which differ by a score at each state.

    An arc leads to one copy of its destination if `deterministic`, and otherwise to two.
    """
    random = np.random.default_rng(seed)
    states, copies = 5, 3
    base, base_finals = deterministic_rows(random, states)
    lift = random.integers(-4, 5, states * copies) / 4
    rows = []
    for (source, destination, *sides, score), copy in itertools.product(base, range(copies)):
        here = source + states * copy
        choice = np.random.default_rng([seed, source, sides[0], copy * deterministic])
        rows += [
            (here, there, *sides[: 1 + transducer], score + lift[there] - lift[here])
            for there in destination + states * choice.permutation(copies)[: 2 - deterministic]
        ]
    for _ in range(4 * epsilon_cycles):
        pair = random.integers(states) + states * random.integers(copies, size=2)
        rows += [(*ends, *[EPSILON] * (1 + transducer), -3) for ends in (pair, pair[::-1])]
    finals = {
        state + states * copy: score - lift[state + states * copy]
        for state, score in base_finals.items()
        for copy in range(copies)
    }
    return Fsa(rows, finals)


def assert_deterministic(fsa):
    """An input epsilon writes something, and leads on to no choice if it had rivals."""
    assert all(count == 1 for count in Counter(zip(fsa.sources, fsa.labels, strict=True)).values())
    fan_out = np.bincount(fsa.sources, minlength=fsa.num_states)
    for arc in np.flatnonzero(fsa.labels == EPSILON):
        assert fsa.outputs[arc] != EPSILON
        if fan_out[fsa.sources[arc]] > 1:
            assert FINAL not in fsa.labels[fsa.sources == fsa.sources[arc]]
            while fsa.labels[arc] == EPSILON:
                (arc,) = np.flatnonzero(fsa.sources == fsa.destinations[arc])
            assert fsa.labels[arc] == FINAL


def assert_same_language(result, fsa, semiring):
    assert language(result, semiring) == pytest.approx(language(fsa, semiring), abs=2e-5)


def outputs_for(fsa, labels):
    """Those of a deterministic automaton that has no input epsilons, or None."""
    state, outputs = 0, []
    for label in [*labels, FINAL]:
        arcs = np.flatnonzero((fsa.sources == state) & (fsa.labels == label))
        if len(arcs) == 0:
            return None
        outputs += [output for output in fsa.outputs[arcs[:1]] if output >= 0]
        state = fsa.destinations[arcs[0]]
    return outputs


def assert_same_scores(result, fsa, semiring, longest=3):
    """On every short input. The result must be as `outputs_for` needs."""
    for length in range(longest + 1):
        for labels in itertools.product([1, 2], repeat=length):
            outputs = outputs_for(result, labels) if fsa.is_transducer else None
            expected = score_of(fsa, labels, outputs, semiring)
            assert score_of(result, labels, outputs, semiring) == pytest.approx(expected, abs=5e-5)
            assert expected == pytest.approx(score_of(fsa, labels, None, semiring))
