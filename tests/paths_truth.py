"""Automata that are hard to sum over, and their sums by linear algebra."""

import math

import numpy as np

from pathsum import Fsa

SEMIRINGS = ["tropical", "log"]


def arcs_fsa(sources, destinations, scores, finals, labels=1):
    columns = np.broadcast_arrays(sources, destinations, labels, scores)
    return Fsa(np.stack(columns, axis=1), list(finals))


def chain(arcs, score, closing=None, labels=1):
    """Its states are shuffled. With `closing`, an arc of that score makes it a ring."""
    states = np.append(0, 1 + np.random.default_rng(0).permutation(arcs))
    scores = np.append(np.full(arcs, score), -math.inf if closing is None else closing)
    return arcs_fsa(states, np.roll(states, -1), scores, [states[-1]], labels)


def tangle(seed, states, staying, spread=0, labels=1):
    """One component of final states, each with six arcs whose probabilities add up to `staying`."""
    random = np.random.default_rng(seed)
    destinations = random.integers(states, size=(states, 6))
    destinations[:, 0] = np.roll(np.arange(states), -1)
    shares = np.exp(spread * random.normal(size=(states, 6)))
    scores = np.log(staying * shares / shares.sum(1, keepdims=True))
    sources = np.arange(states).repeat(6)
    return arcs_fsa(sources, destinations.ravel(), scores.ravel(), range(states), labels)


def grid(side, staying):
    """A random walk on a torus, which mixes slowly. Its far corner is final."""
    states = np.arange(side * side).reshape(side, side)
    neighbours = np.ravel([np.roll(states, step, axis) for step in (-1, 1) for axis in (0, 1)])
    final = states[side // 2, side // 2]
    return arcs_fsa(np.tile(states.ravel(), 4), neighbours, math.log(staying / 4), [final])


def by_linear_algebra(fsa):
    """The log semiring's total, and each arc's expected count."""
    probabilities = np.exp(fsa.scores.astype(float))
    system = np.eye(fsa.num_states)
    np.subtract.at(system, (fsa.sources, fsa.destinations), probabilities)
    visits = np.linalg.inv(system)
    if (total := visits[0, -1]) < 1e-14:
        return -math.inf, np.zeros(fsa.num_arcs)
    counts = visits[0, fsa.sources] * probabilities * visits[fsa.destinations, -1] / total
    return math.log(total), counts
