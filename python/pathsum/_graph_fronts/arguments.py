"""Turning what users give into a framework's arrays. The core checks their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arguments
from .._arrays import as_array, as_ids
from .kernel import Array, Front

_FLOATS = "float16", "bfloat16", "float32", "float64"


def scores_of(front: Front, operation: str, name: str, values: Any) -> Array:
    scores = front.asarray(values if front.owns(values) else as_array(name, values))
    if front.dtype_name(scores) not in _FLOATS:
        raise TypeError(
            f"{operation}: {name} is {front.dtype_name(scores)}, but must be float16, bfloat16, "
            "float32 or float64"
        )
    return scores


def parameters_of(front: Front, operation: str, name: str, values: Any) -> Array:
    return None if values is None else scores_of(front, operation, name, values)


def ids_of(front: Front, name: str, values: Any) -> Array:
    """Ids or lengths. A framework without 64-bit integers would wrap a bad one into a good one."""
    if values is None:
        return None
    if front.owns(values):
        return front.asarray(values)
    ids = np.asarray(as_ids(name, values))
    if ids.dtype.kind in "iu":
        ids = ids.astype(np.float64).clip(-(2**31), 2**31 - 1).astype(np.int32)
    return front.asarray(ids)


def check_axes(operation: str, name: str, array: Array, axes: str) -> None:
    if array is not None and len(array.shape) != axes.count(",") + 1:
        raise ValueError(f"{operation}: {name} has shape {list(array.shape)}, but must be [{axes}]")


def as_batch(
    front: Front, operation: str, name: str, values: Any, ids: dict[str, Any]
) -> tuple[Array, Sequence[Array], bool]:
    """The scores and the ids, each with a batch axis, and whether they had one."""
    scores = scores_of(front, operation, name, values)
    _arguments.check_score_axes(operation, scores.shape, "batch, time", name)
    arrays = [ids_of(front, *each) for each in ids.items()]
    is_batch = len(scores.shape) == 3
    if not is_batch:
        scores, *arrays = (None if each is None else each[None] for each in (scores, *arrays))
    for each, array in zip(ids, arrays, strict=True):
        check_axes(operation, each, array, "batch, labels" if each == "targets" else "batch")
    return scores, arrays, is_batch
