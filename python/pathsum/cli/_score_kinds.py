"""Telling logits, probabilities and log-probabilities apart, and making the last of any."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

KINDS = {"logits": "logits", "probs": "probabilities", "log-probs": "log-probabilities"}
"""As the flag names them, and as messages do."""

_ROUNDING = 0.5 + 1e-3
"""Log-probabilities that are rounded to integers move their frame's log-sum by at most a half."""

Matrix = NDArray[np.floating[Any]]


def _log_sums(scores: Matrix) -> Matrix:
    tops = scores.max(axis=1, keepdims=True)
    return np.asarray(tops + np.log(np.exp(scores - tops).sum(axis=1, keepdims=True)))


def _refuse(is_wrong: NDArray[np.bool_], scores: Matrix, reason: str = "") -> None:
    if is_wrong.any():
        frame, column = np.unravel_index(is_wrong.argmax(), scores.shape)
        raise ValueError(f"frame {frame} has {scores[frame, column]} in column {column}{reason}")


def _refuse_empty_frames(log_scores: Matrix) -> None:
    for frame in np.flatnonzero(log_scores.max(axis=1) == -np.inf)[:1]:
        raise ValueError(f"frame {frame} gives every class a probability of 0")


def checked(scores: NDArray[Any]) -> Matrix:
    """A matrix with frames and classes, as float32 or float64."""
    with np.errstate(all="ignore"):  # what cannot be converted is refused next
        matrix: Matrix = scores.astype("f4" if scores.dtype.itemsize <= 4 else "f8")
    _refuse(np.isnan(matrix) | (matrix == np.inf), matrix)
    _refuse_empty_frames(matrix)
    return matrix


def kind_of(scores: Matrix) -> str:
    """A key of KINDS, for `checked` scores."""
    lowest, highest = scores.min(), scores.max()
    if lowest >= 0 and highest <= 1.01 and 0.5 <= np.median(scores.sum(axis=1)) <= 1.5:
        return "probs"
    with np.errstate(over="ignore"):
        if highest <= 0.01 and np.abs(_log_sums(scores)).max() <= _ROUNDING:
            return "log-probs"
        if lowest >= 0 and np.abs(_log_sums(-scores)).max() <= 0.01:
            raise ValueError(
                "these look like costs, which are minus log-probabilities; negate them, or give "
                "--scores logits"
            )
    return "logits"


def log_probabilities(scores: Matrix, kind: str) -> Matrix:
    """`checked` scores, with each frame normalised."""
    with np.errstate(divide="ignore", over="ignore"):
        if kind == "probs":
            _refuse(scores < 0, scores, ", which is no probability")
            scores = np.log(scores)
            _refuse_empty_frames(scores)
        scores = scores - scores.max(axis=1, keepdims=True)
        return np.asarray(scores - _log_sums(scores))
