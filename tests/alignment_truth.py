"""Best CTC paths that owe nothing to pathsum's code."""

import itertools

import numpy as np


def collapsed(path, blank=0):
    return [int(column) for column, _ in itertools.groupby(path) if column != blank]


def score_of(scores, path):
    return np.asarray(scores, np.float64)[range(len(path)), path].sum()


def best_by_enumeration(scores, target, blank=0):
    frames, classes = scores.shape
    paths = itertools.product(range(classes), repeat=frames)
    spelling = (path for path in paths if collapsed(path, blank) == list(target))
    return max((score_of(scores, path) for path in spelling), default=-np.inf)


def best_by_viterbi(scores, target, blank=0):
    """The best score alone, so that it needs no trellis."""
    states = np.full(2 * len(target) + 1, blank)
    states[1::2] = target
    skips = np.where(states[2:] != states[:-2], 0, -np.inf)
    best = np.full(len(states), -np.inf)
    best[0] = 0
    for row in np.asarray(scores, np.float64):
        before = best.copy()
        np.maximum(best[1:], before[:-1], out=best[1:])
        np.maximum(best[2:], before[:-2] + skips, out=best[2:])
        best += row[states]
    return best[-2:].max()


def favouring(path, classes, confidence=0.97):
    """Log-probabilities whose best class at each frame is the path's."""
    scores = np.full((len(path), classes), (1 - confidence) / (classes - 1), np.float32)
    scores[range(len(path)), path] = confidence
    return np.log(scores)
