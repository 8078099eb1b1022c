"""Automata that are hard on a GPU, and comparing its operations with the CPU's."""

import math
from functools import partial

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import pathsum
from pathsum import EPSILON, Fsa

UNARY = {
    "arc_sort": pathsum.arc_sort,
    "arc_sort by output": partial(pathsum.arc_sort, by="output"),
    "connect": pathsum.connect,
    "top_sort": pathsum.top_sort,
    "prune": partial(pathsum.prune, beam=1),
    "prune to the best": partial(pathsum.prune, beam=0),
    "shortest_paths": pathsum.shortest_paths,
}


def rough(seed, *, states=8, arcs=24, labels=3, transducer=True, cyclic=False, loops=False):
    """Unsorted and seldom connected, with epsilons and shut arcs. Odd seeds give many ties.

    Arcs may gain, but no cycle does.
    """
    random = np.random.default_rng(seed)
    ends = random.integers(states, size=(arcs, 2))
    if not cyclic:
        ends = np.sort(ends)[(ends[:, 0] != ends[:, 1]) | loops]
    size = len(ends)
    if seed % 2:
        scores, heights = -random.integers(3, size=size) / 2, random.integers(3, size=states)
    else:
        scores, heights = -0.01 - random.random(size), random.normal(size=states)
    scores += heights[ends[:, 1]] - heights[ends[:, 0]]
    scores[random.random(size) < 0.1] = -math.inf
    sides = random.integers(labels + 1, size=(size, 1 + transducer))
    names = np.r_[0, 1 + random.permutation(states - 1)] if seed % 3 else np.arange(states)
    rows = np.c_[names[ends], np.where(sides == labels, EPSILON, sides), scores]
    return Fsa(rows, {int(names[state]): -0.5 for state in (states - 1, random.integers(states))})


def rough_batch(count, first_seed=0, **options):
    """Members of several sizes, among them some with no states and some with no complete path."""
    members = [
        rough(seed, states=2 + seed % 9, arcs=4 + seed % 7 * 5, **options)
        for seed in range(first_seed, first_seed + count)
    ]
    no_path = Fsa([(0, 1, 1, 0), (2, 3, 1, 0)], [3])
    return Fsa.batch([Fsa(), *members[::2], no_path, Fsa(), *members[1::2], Fsa()])


def fan(arcs, middle=5000):
    """All the start's arcs lead to `middle` states, and from each of those one leads to a hub."""
    random = np.random.default_rng(arcs)
    inner, hub = np.arange(2, 2 + middle), 1
    sources = np.r_[np.zeros(arcs), inner]
    destinations = np.r_[random.choice(inner, arcs), np.full(middle, hub)]
    labels = random.integers(arcs // 2, size=arcs + middle)
    return Fsa(np.c_[sources, destinations, labels, random.normal(size=arcs + middle)], [hub])


def ladder(depth, width=2):
    """`width` arcs from each state to the next, which after the start are numbered backwards."""
    names = np.r_[0, np.arange(depth, 0, -1)]
    steps, labels = np.divmod(np.arange(depth * width), width)
    scores = np.random.default_rng(depth).normal(size=depth * width)
    return Fsa(np.c_[names[steps], names[steps + 1], labels, scores], [1])


def assert_as_on_cpu(operation, *operands, **options):
    """Number for number, arc maps included. Returns the CPU's result."""
    expected = operation(*operands, arc_maps=True)
    found = operation(*(each.to("cuda") for each in operands), arc_maps=True, **options)
    assert found.device == "cuda:0"
    assert found == expected
    for maps in zip(found.arc_maps, expected.arc_maps, strict=True):
        assert_array_equal(*maps, strict=True)
    return expected


def totals_and_gradient(fsa, semiring, backend=None, scores=None, memory_limit=2**30):
    """From the core, with the arrays on the back end's GPU if one is given."""
    put, get = (backend.put, backend.get) if backend else (np.asarray, np.asarray)
    gradient = put(np.full(fsa.num_arcs, math.nan))
    totals = pathsum._paths._core.total_score(
        (fsa.to("cuda") if backend else fsa)._fsa,
        semiring,
        None if scores is None else put(scores),
        gradient,
        (1, memory_limit, 0, None),
    )
    return totals, get(gradient)


def assert_totals_as_on_cpu(fsa, semiring, backend, scores=None, **options):
    expected = totals_and_gradient(fsa, semiring, scores=scores)
    found = totals_and_gradient(fsa, semiring, backend, scores, **options)
    tolerance = 1e-11 if semiring == "log" else 0
    assert_allclose(found[0], expected[0], rtol=tolerance, atol=tolerance)
    assert_allclose(found[1], expected[1], rtol=tolerance)
    return found
