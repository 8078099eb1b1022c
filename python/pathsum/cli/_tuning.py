"""Choosing lm_weight and word_score."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

_COARSE_LM_WEIGHTS = (0.25, 0.5, 1.0, 2.0)
_COARSE_WORD_SCORES = (-2.0, 0.0, 2.0)
_STEPS = ((0.5, 2.0), (0.25, 1.0), (0.125, 0.5))
_MOST_TRIALS = 80


class Weights(NamedTuple):
    lm_weight: float
    word_score: float


def tuned(errors_at: Callable[[Weights], int], start: Weights, *, has_lm: bool) -> Weights:
    """The best of `start` and a coarse grid, then downhill from there in ever smaller steps.

    The errors are a step function, so there is no slope to follow. A tie goes to the earlier trial,
    so `start` is kept unless something beats it.
    """
    errors: dict[Weights, int] = {}

    def best_with(trials: list[Weights]) -> Weights:
        for trial in trials:
            is_allowed = trial.lm_weight >= 0 if has_lm else trial.lm_weight == start.lm_weight
            if trial not in errors and is_allowed and len(errors) < _MOST_TRIALS:
                errors[trial] = errors_at(trial)
        return min(errors, key=errors.__getitem__)

    errors[start] = errors_at(start)
    grid = product(_COARSE_LM_WEIGHTS if has_lm else [start.lm_weight], _COARSE_WORD_SCORES)
    best = best_with([Weights(*pair) for pair in grid])
    for lm_step, word_step in _STEPS:
        centre = None
        while best != centre:
            centre = best
            # A heavier model costs each word more, so the two tend to rise together.
            moves = (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)
            best = best_with(
                [
                    Weights(centre.lm_weight + x * lm_step, centre.word_score + y * word_step)
                    for x, y in moves
                ]
            )
    return best
