"""Random automata in k2's form, and what they mean by brute force."""

import math
import random
from collections import defaultdict
from typing import NamedTuple

import torch
from automata_truth import combined

import pathsum.k2 as k2


def ints(values, device="cpu"):
    return torch.tensor(values, dtype=torch.int32, device=device)


def fsa_of(text, **options):
    """Semicolons stand for line ends."""
    return k2.Fsa.from_str(text.replace(";", "\n"), **options)


def rough_fsa(seed, *, states=7, arcs=16, labels=3, in_order=False, cyclic=False):
    """Unsorted and seldom connected, with epsilons, and an attribute of each kind.

    `ids` numbers the arcs from 1. A cyclic one has a finite total score.
    """
    chance = random.Random(seed)
    inner = list(range(1, states - 1))
    names = [0, *(inner if in_order else chance.sample(inner, len(inner))), states - 1]
    rows = [(names[chance.randrange(1, states - 1)], states - 1)]
    for _ in range(arcs - 1):
        first, second = sorted(chance.sample(range(states), 2))
        if cyclic and second < states - 1 and chance.random() < 0.4:
            first, second = second, chance.choice([first, second])
        rows.append((names[first], names[second]))
    lines = []
    for source, destination in sorted(rows, key=lambda row: row[0]):
        sides = [-1 if destination == states - 1 else chance.randint(0, labels) for _ in "ab"]
        score = -2 - chance.random() if cyclic else chance.gauss(0, 1)
        lines.append(f"{source} {destination} {sides[0]} {sides[1]} {score}")
    fsa = k2.Fsa.from_str("\n".join([*lines, str(states - 1)]), acceptor=False)
    fsa.ids = torch.arange(1, arcs + 1, dtype=torch.int32)
    fsa.extra = torch.tensor([chance.random() for _ in range(arcs)])
    fsa.words = k2.RaggedTensor([[arc + 1] * chance.randrange(3) for arc in range(arcs)])
    return fsa


def acceptor_of(fsa):
    return k2.Fsa(fsa.arcs.clone())


class Path(NamedTuple):
    arcs: tuple
    labels: tuple
    """Without the final -1."""
    score: float

    @property
    def spoken(self):
        return tuple(label for label in self.labels if label)


def walks(fsa, start=0, most_arcs=math.inf):
    """Each walk from a state, as its arcs and its last state."""
    rows = fsa.arcs.values().tolist()
    leaving = defaultdict(list)
    for arc, row in enumerate(rows):
        leaving[row[0]].append(arc)
    pending = [((), start)]
    while pending:
        arcs, state = pending.pop()
        yield arcs, state
        if len(arcs) < most_arcs:
            pending += [((*arcs, arc), rows[arc][1]) for arc in leaving[state]]


def paths_of(fsa, most_arcs=math.inf):
    labels, scores = fsa.labels.tolist(), fsa.scores.tolist()
    return [
        Path(arcs, tuple(labels[arc] for arc in arcs[:-1]), sum(scores[arc] for arc in arcs))
        for arcs, state in walks(fsa, 0, most_arcs)
        if arcs and state == fsa.shape[0] - 1
    ]


def along(fsa, name, path):
    """An attribute's values along a path, without 0 and -1."""
    values = getattr(fsa, name).tolist()
    rows = [values[arc] if isinstance(values[arc], list) else [values[arc]] for arc in path.arcs]
    return tuple(value for row in rows for value in row if value not in (0, -1))


def language(pairs, semiring="log"):
    """From (key, score) pairs, each key's sum."""
    scores = defaultdict(list)
    for key, score in pairs:
        scores[key].append(score)
    return {key: combined(each, semiring) for key, each in scores.items()}


def contents(fsa):
    """Everything but the metadata, as lists."""
    attributes = {name: value.tolist() for name, value in fsa.named_tensor_attr()}
    return fsa.arcs.values().tolist(), str(fsa.arcs.shape()), attributes
