"""From arcs as a user lists them to the core's arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core

Finals = Mapping[int, float] | Iterable[int]

_FORMS = "(source, destination, label, score) or (source, destination, label, output, score)"
_NO_GRADIENT = "Fsa: scores are plain numbers here; for a gradient, give a tensor to with_scores"


def _as_table(arcs: Iterable[Sequence[float]]) -> Any:
    """[arcs, 4 or 5] in float64, which holds every id exactly."""
    if not isinstance(arcs, Iterable):
        raise TypeError(f"Fsa: arcs is {arcs!r:.40}, but must be a list of {_FORMS}")
    try:
        table = np.asarray(arcs if isinstance(arcs, np.ndarray) else list(arcs))
    except ValueError:
        raise ValueError(f"Fsa: the arcs must all be {_FORMS}") from None
    except RuntimeError as error:  # PyTorch's, for a tensor that requires grad
        raise TypeError(_NO_GRADIENT) from error
    if table.shape == (0,):
        return np.empty((0, 4))
    if table.dtype.kind not in "iuf":
        raise TypeError(f"Fsa: the arcs must hold numbers, as {_FORMS}")
    if table.ndim != 2 or table.shape[1] not in (4, 5):
        raise ValueError(f"Fsa: the arcs must all be {_FORMS}")
    return table.astype(np.float64)


def _plain(value: Any) -> Any:
    """An array or tensor as Python's own lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _final_scores(finals: Finals) -> dict[int, float]:
    finals = _plain(finals)
    if isinstance(finals, (str, bytes)) or not isinstance(finals, Iterable):
        raise TypeError(
            f"Fsa: finals is {finals!r:.40}, but must be a list of states, or map states to scores"
        )
    scores = {}
    for pair in finals.items() if isinstance(finals, Mapping) else ((each, 0) for each in finals):
        if getattr(pair[1], "requires_grad", False):
            raise TypeError(_NO_GRADIENT)
        state, score = map(_plain, pair)
        # A mask of booleans would pass for the states 0 and 1.
        if isinstance(state, bool) or not isinstance(state, (int, float)):
            raise TypeError(f"Fsa: finals holds {state!r:.40}, but must hold the states' numbers")
        if not (0 <= state < 2**31 - 1 and state == int(state)):
            raise ValueError(
                f"Fsa: finals holds {state}, but states are whole numbers from 0 to 2**31 - 2"
            )
        if not isinstance(score, (int, float)):
            raise TypeError(f"Fsa: the score of final state {state} is {score!r:.40}, not a number")
        scores[int(state)] = float(score)
    return scores


def _with_finals(table: Any, finals: Finals) -> Any:
    scores = _final_scores(finals)
    if (table[:, 2] == _core.FINAL).any():
        raise ValueError("Fsa: give either `finals` or arcs labelled FINAL, not both")
    last = max([table[:, :2].max(initial=0), *scores]) + 1
    labels = [_core.FINAL] * (table.shape[1] - 3)
    rows = [(state, last, *labels, score) for state, score in scores.items()]
    return np.concatenate([table, _as_table(rows).reshape(-1, table.shape[1])])


def arc_rows(arcs: Iterable[Sequence[float]], finals: Finals | None) -> tuple[Any, Any]:
    """The arcs as [arcs, 4] words, and their outputs or None."""
    table = _as_table(arcs)
    if finals is not None:
        table = _with_finals(table, finals)
    ids = table[:, :-1]
    is_wrong = ~((np.abs(ids) < 2**31) & (ids == np.floor(ids)))
    if is_wrong.any():
        arc, column = np.argwhere(is_wrong)[0]
        raise ValueError(
            f"Fsa: arc {arc} holds {ids[arc, column]}, but states and labels are whole numbers "
            "below 2**31"
        )
    rows = np.empty((len(table), 4), np.int32)
    rows[:, :3] = ids[:, :3]
    with np.errstate(over="ignore"):  # the core refuses +inf
        rows[:, 3] = table[:, -1].astype(np.float32).view(np.int32)
    return rows, ids[:, 3].astype(np.int32) if table.shape[1] == 5 else None
