"""Paths, as users give them and as the core takes them."""

import os
from typing import Any

Path = str | bytes | os.PathLike[Any]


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
