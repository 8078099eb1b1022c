"""What the tests of the algebra share."""

import math

import numpy as np
from automata_truth import complete_paths

from pathsum import Fsa


def spelled(side, path):
    return tuple(label for label in side[list(path)].tolist() if label >= 0)


def possible_paths(fsa):
    return [path for path in complete_paths(fsa) if fsa.scores[list(path)].min() > -math.inf]


def roughened(fsa, seed, names=(0, 1, 2)):
    """With label n renamed to `names[n - 1]`, and a tenth of the arcs impossible."""
    is_cut = np.random.default_rng(seed).random(fsa.num_arcs) < 0.1
    sides = [fsa.labels, fsa.outputs][: 1 + fsa.is_transducer]
    sides = [np.where(side > 0, np.take(names, side - 1, mode="clip"), side) for side in sides]
    scores = np.where(is_cut, -math.inf, fsa.scores)
    return Fsa(np.column_stack([fsa.sources, fsa.destinations, *sides, scores]))


def assert_scores_are_summed(result, *operands):
    terms = [
        np.append(operand.scores, np.float32(0))[arcs]
        for operand, arcs in zip(operands, result.arc_maps, strict=True)
    ]
    assert np.array_equal(result.scores, sum(terms))
