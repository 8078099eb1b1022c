"""Random automata, and what they mean by brute force and to OpenFst."""

import math
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from pathsum import EPSILON, FINAL, Fsa


def shared_data(name):
    """A public test file or folder. The test is skipped if the data is absent."""
    folder = Path(os.getenv("PATHSUM_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set PATHSUM_DATA to the test data")
    return folder / name


def random_fsa(seed, *, states=6, arcs=14, labels=3, transducer=False, cyclic=False, epsilons=0.25):
    """Unsorted, and seldom connected. Labels start at 1. A cyclic one has a finite total score."""
    random = np.random.default_rng(seed)
    names = [0, *(1 + random.permutation(states - 1))]

    def label():
        return EPSILON if random.random() < epsilons else random.integers(1, labels + 1)

    ends = [random.choice(states, 2, replace=cyclic) for _ in range(arcs)]
    ends = [pair if cyclic else sorted(pair) for pair in ends]
    rows = []
    for source, destination in ends:
        fan_out = sum(source == other for other, _ in ends)
        score = -math.log(fan_out + 1) - random.random() if cyclic else random.normal()
        sides = [label() for _ in range(1 + transducer)]
        rows.append((names[source], names[destination], *sides, score))
    finals = {names[-1], *random.choice(states, 2)}
    return Fsa(rows, {state: random.normal() for state in sorted(finals)})


def combined(scores, semiring):
    scores = np.array([-math.inf, *scores])
    return float(scores.max() if semiring == "tropical" else np.logaddexp.reduce(scores))


def complete_paths(fsa, most_arcs=math.inf):
    """Each path as a tuple of arc indices. A cyclic automaton needs `most_arcs`."""
    leaving = defaultdict(list)
    for arc, source in enumerate(fsa.sources.tolist()):
        leaving[source].append(arc)
    destinations, labels = fsa.destinations.tolist(), fsa.labels.tolist()
    pending = [(0, ())]
    while pending:
        state, path = pending.pop()
        for arc in leaving[state] if len(path) < most_arcs else []:
            if labels[arc] == FINAL:
                yield (*path, arc)
            else:
                pending.append((destinations[arc], (*path, arc)))


def language(fsa, semiring="log"):
    """{(input, output): score} of an acyclic automaton, in float64."""
    labels, outputs, scores = fsa.labels.tolist(), fsa.outputs.tolist(), fsa.scores.tolist()
    found = defaultdict(list)
    for path in complete_paths(fsa):
        key = tuple(tuple(side[a] for a in path if side[a] >= 0) for side in (labels, outputs))
        if (score := sum(scores[arc] for arc in path)) > -math.inf:
            found[key].append(score)
    return {key: combined(each, semiring) for key, each in found.items()}


def score_of(fsa, labels, outputs=None, semiring="log"):
    """The score of one input and, if given, output, in float64. Epsilon cycles must converge."""
    if fsa.num_states == 0:
        return -math.inf
    sides = [(fsa.labels, tuple(labels))]
    if outputs is not None:
        sides.append((fsa.outputs, tuple(outputs)))
    shape = (fsa.num_states, *(len(wanted) + 1 for _, wanted in sides))
    steps = []
    for arc, score in enumerate(fsa.scores.tolist()):
        moves = [
            [(at, at) for at in range(len(wanted) + 1)]
            if side[arc] < 0
            else [(at, at + 1) for at, label in enumerate(wanted) if label == side[arc]]
            for side, wanted in sides
        ]
        for choice in np.ndindex(*map(len, moves)):
            before, after = zip(*(m[c] for m, c in zip(moves, choice, strict=True)), strict=True)
            ends = (fsa.sources[arc], *before), (fsa.destinations[arc], *after)
            steps.append((*(np.ravel_multi_index(end, shape) for end in ends), score))
    origins, targets, weights = np.array(steps).reshape(-1, 3).T
    start = np.full(math.prod(shape), -math.inf)
    start[0] = 0
    forward, add = start, np.maximum if semiring == "tropical" else np.logaddexp
    for _ in range(10_000):
        previous, forward = forward, start.copy()
        add.at(forward, targets.astype(int), previous[origins.astype(int)] + weights)
        if np.allclose(forward, previous, rtol=0, atol=1e-12):
            return float(forward[-1])
    raise AssertionError("the sum does not converge")


def to_openfst(fsa, semiring="tropical"):
    """Label 0 must be unused. The last state stays, with the final arcs as epsilons."""
    import pywrapfst

    fst = pywrapfst.VectorFst("standard" if semiring == "tropical" else "log")
    if fsa.num_states > 0:
        fst.add_states(fsa.num_states)
        fst.set_start(0).set_final(fsa.num_states - 1)
    columns = fsa.sources, fsa.destinations, fsa.labels, fsa.outputs, fsa.scores
    for source, destination, label, output, score in zip(*(c.tolist() for c in columns)):  # noqa: B905
        assert 0 not in (label, output)
        weight = pywrapfst.Weight(fst.weight_type(), -score)
        fst.add_arc(source, pywrapfst.Arc(max(label, 0), max(output, 0), weight, destination))
    return fst


def from_openfst(fst):
    """A transducer, made arc by arc, without pathsum's readers."""
    if fst.start() < 0:
        return Fsa()
    name = {fst.start(): 0, 0: fst.start()}
    rows = [
        (
            name.get(state, state),
            name.get(arc.nextstate, arc.nextstate),
            arc.ilabel or EPSILON,
            arc.olabel or EPSILON,
            -float(arc.weight),
        )
        for state in fst.states()
        for arc in fst.arcs(state)
    ]
    finals = {name.get(state, state): -float(fst.final(state)) for state in fst.states()}
    return Fsa(np.reshape(rows, (-1, 5)), {s: f for s, f in finals.items() if f > -math.inf})
