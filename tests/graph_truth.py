"""Graphs and scores for the graph sums' tests, and their right results."""

import itertools
import math

import numpy as np
from automata_truth import combined, score_of
from backends import activated
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import pathsum
from pathsum import EPSILON, Fsa


def by_brute_force(scores, fsa, semiring="log"):
    """The total of one utterance, over every sequence of columns."""
    frames = np.arange(len(scores))
    return combined(
        [
            score_of(fsa, labels, semiring=semiring) + scores[frames, list(labels)].sum()
            for labels in itertools.product(range(scores.shape[1]), repeat=len(scores))
        ],
        semiring,
    )


def by_reference(scores, make_graphs, *arguments, **keywords):
    """The totals and both gradients. Each core needs automata of its own, so this makes them."""
    with activated("reference"):
        scores = np.asarray(scores).astype(np.float64)
        return pathsum.graph_score(scores, make_graphs(), *arguments, arc_gradient=True, **keywords)


def assert_sums_match(results, truth, tolerance=1e-5):
    assert_allclose(results[0], truth[0], rtol=tolerance, atol=tolerance)
    assert_allclose(results[1], truth[1], rtol=0, atol=tolerance)
    if len(results) > 2:
        assert_allclose(results[2], truth[2], rtol=10 * tolerance, atol=tolerance)


def by_differences(function, values, step=1e-6):
    """The gradient of a function of one float64 array."""
    gradient = np.zeros(values.shape)
    for index in np.ndindex(values.shape):
        change = np.zeros(values.shape)
        change[index] = step
        gradient[index] = (function(values + change) - function(values - change)) / (2 * step)
    return gradient


def connected_graph(seed, states=20, classes=7, density=0.7, epsilons=0):
    """Each state is entered by one or two labels, and all reach each other."""
    random = np.random.default_rng(seed)
    rows = [
        (source, destination, (destination + (random.random() < 0.05)) % classes, random.normal(-2))
        for source, destination in itertools.product(range(states), repeat=2)
        if random.random() < density or destination == (source + 1) % states
    ]
    rows += [(*random.integers(states, size=2), EPSILON, -2.5) for _ in range(epsilons)]
    return Fsa(rows, {state: random.normal() for state in range(0, states, 3)})


def frame_scores(kind, shape, seed=0):
    """Float32 scores whose blank, where that matters, is column 0."""
    random = np.random.default_rng(seed)
    logits = 2 * random.standard_normal(shape)
    if kind == "confident":
        logits *= 8
    elif kind == "extreme":
        logits *= 1000
    elif kind == "blank-heavy":
        logits[..., 0] += 30
    elif kind in ("-inf", "masked"):
        logits[..., 1:][random.random(logits[..., 1:].shape) < 0.3] = (
            -math.inf if kind == "-inf" else -1e4
        )
    return log_softmax(logits, axis=-1).astype(np.float32)


KINDS = ["flat", "confident", "extreme", "blank-heavy", "-inf", "masked"]
