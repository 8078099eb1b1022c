"""Between ragged arrays and nested lists, or their text."""

import re
from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _core
from ._calls import from_dlpack

_LISTS = (list, tuple)


def int32_tensor(numbers: Any) -> Tensor:
    """Raises TypeError unless they are integers."""
    try:
        return torch.from_numpy(np.asarray(array("i", numbers)))
    except OverflowError:
        raise ValueError("k2: an integer does not fit 32 bits") from None


def flattened(rows: Sequence[Any]) -> tuple[list[Tensor], list[Any]]:
    """The splits of each level, and the innermost items. There is at least one level."""
    splits = []
    while True:
        items: list[Any] = []
        for row in rows:
            if not isinstance(row, _LISTS):
                raise ValueError(
                    f"k2.ragged: found {row!r} where a list should be; give lists of lists, with "
                    "every number at the same depth"
                )
            items += row
        splits.append(int32_tensor([0, *accumulate(map(len, rows))]))
        if not items or not isinstance(items[0], _LISTS):
            return splits, items
        rows = items


def _values_of(items: list[Any], dtype: torch.dtype | None) -> Tensor:
    """By default they are int32 if they can be, and otherwise float32."""
    if dtype is None or dtype is torch.int32:
        try:
            return int32_tensor(items)
        except TypeError:
            if dtype is not None:
                raise TypeError(
                    "k2.ragged: dtype is int32, but not every value is an integer"
                ) from None
    try:
        values = torch.tensor(items, dtype=dtype or torch.float32)
    except (TypeError, ValueError):
        raise ValueError("k2.ragged: the lists must hold numbers, all at the same depth") from None
    return values


def as_tensors(rows: Sequence[Any], dtype: torch.dtype | None) -> tuple[list[Tensor], Tensor]:
    """The splits of each level, and the values."""
    if (dtype is None or dtype is torch.int32) and (made := _core.k2_from_lists(rows)):
        return [from_dlpack(made[0])], from_dlpack(made[1])
    splits, items = flattened(rows)
    return splits, _values_of(items, dtype)


def nested(items: list[Any], splits: Sequence[Tensor]) -> list[Any]:
    for level in reversed(splits):
        items = [items[begin:end] for begin, end in pairwise(level.tolist())]
    return items


def number(word: str) -> float:
    return int(word) if word.lstrip("+-").isdigit() else float(word)


def parsed(text: str, read: Callable[[str], Any]) -> list[Any]:
    """The lists in text such as "[ [1 2] [3] ]"."""
    open_lists: list[list[Any]] = [[]]
    for word in re.findall(r"[][]|[^][\s,]+", text):
        if word == "[":
            open_lists.append([])
            open_lists[-2].append(open_lists[-1])
        elif word != "]":
            open_lists[-1].append(read(word))
        elif len(open_lists) > 1:
            open_lists.pop()
        else:
            open_lists[0].append(word)
    outermost = open_lists[0]
    if len(open_lists) > 1 or len(outermost) != 1 or not isinstance(outermost[0], list):
        raise ValueError(f"k2.ragged: {text[:80]!r} is not one list in balanced square brackets")
    return outermost[0]


def spaced(items: Any) -> str:
    """Lists of text, as "[ [ a b ] [ ] ]"."""
    return items if isinstance(items, str) else " ".join(["[", *map(spaced, items), "]"])


def with_commas(items: list[Any], indent: int | None) -> str:
    """Lists of numbers, with each innermost list on a line of its own if there is an indent."""
    if not items or not isinstance(items[0], list):
        words = [f"{item:g}" if isinstance(item, float) else str(item) for item in items]
        return f"[{', '.join(words)}]"
    inner = None if indent is None else indent + 1
    gap = ", " if inner is None else ",\n" + " " * inner
    return f"[{gap.join(with_commas(item, inner) for item in items)}]"
