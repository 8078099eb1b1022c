"""Checks and conversions that every front shares. `torch.compile` can trace all of them."""

import numbers
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _core

Path = str | bytes | os.PathLike[Any]

_LARGEST_INT32 = 2**31 - 1
_LARGEST_INT64 = 2**63 - 1


class Resources(NamedTuple):
    """What one call of the core may use."""

    threads: int
    memory_limit: int
    stream: int = 0
    allocate: Callable[[int], Any] | None = None


def integer(name: str, value: Any) -> int:
    """`value` as an int that the core can take."""
    if not isinstance(value, int):
        try:
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} is {value!r}, but must be an integer") from None
    if not -_LARGEST_INT64 <= value <= _LARGEST_INT64:
        raise ValueError(f"{name} is {value}, which is out of range")
    return int(value)


def real(name: str, value: Any) -> float:
    if not isinstance(value, (str, bytes)) and hasattr(value, "__float__"):
        return float(value)
    raise TypeError(f"{name} is {value!r}, but must be a number")


def thread_count(threads: int | None) -> int:
    """0 stands for the front's default."""
    if threads is None:
        return 0
    count = integer("threads", threads)
    if count < 1:
        raise ValueError(f"threads is {count}; give a positive number, or None for the default")
    return min(count, _LARGEST_INT32)


def byte_count(memory_limit: float | None) -> int:
    """Takes floats too, for the sake of `2e9` and `math.inf`."""
    if memory_limit is None:
        return _core.DEFAULT_MEMORY_LIMIT
    if not isinstance(memory_limit, (int, float)):
        is_real = isinstance(memory_limit, numbers.Real)
        memory_limit = float(memory_limit) if is_real else integer("memory_limit", memory_limit)
    if not memory_limit >= 1:
        raise ValueError(f"memory_limit is {memory_limit}; give a positive number of bytes")
    return int(min(memory_limit, _LARGEST_INT64))


def check_score_axes(
    operation: str, shape: Sequence[int], axes: str, name: str = "log_probs"
) -> None:
    if len(shape) not in (2, 3):
        raise ValueError(
            f"{operation}: {name} has shape {list(shape)}, but must be [{axes}, classes], "
            "or [time, classes] for one utterance"
        )


def as_lists(name: str, values: Any) -> Any:
    """A number, a list of numbers or equal lists of them, from any nesting of lists and arrays.

    Shorter rows are padded with -1.
    """
    if isinstance(values, (int, float)):
        return values
    if hasattr(values, "tolist"):
        values = values.tolist()
        if not isinstance(values, list):
            return as_lists(name, values)
    if isinstance(values, str) or not isinstance(values, Sequence):
        raise TypeError(f"{name} holds a {type(values).__name__}, but must hold numbers")
    items: list[Any] = [item if type(item) is int else as_lists(name, item) for item in values]
    widths = [len(item) for item in items if isinstance(item, list)]
    if not widths:
        return items
    if len(widths) < len(items):
        raise ValueError(f"{name} mixes lists and single numbers; give a list for each utterance")
    width = max(widths)
    return [row + [-1] * (width - len(row)) for row in items]


def host_resources(memory_limit: float | None = None, threads: int | None = None) -> Resources:
    return Resources(thread_count(threads), byte_count(memory_limit))


def choice(operation: str, name: str, value: Any, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(
            f"{operation}: {name} is {value!r}, but must be {', '.join(others)} or {last}"
        )
    return value


def reduction(operation: str, value: Any) -> str:
    return choice(operation, "reduction", value, "none", "mean", "sum")


def core_path(operation: str, path: Path) -> bytes:
    """The bindings take this as a `std::filesystem::path`."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError(
            f"{operation}: path is a {type(path).__name__}, but must be a str, bytes or os.PathLike"
        )
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"{operation}: the path {path!r} has a NUL character")
    return encoded
