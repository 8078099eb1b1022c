"""Kaldi's archives of matrices, binary and text, and the script files that point into them."""

import contextlib
import itertools
import math
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._files import read_up_to
from ._score_table import append_row

Matrix = NDArray[np.floating[Any]]

_BINARY = b"\0B"
_LONGEST_WORD = 4096
_NUMBER = "[0-9]{1,18}"
_RANGE = f"(?:{_NUMBER}:{_NUMBER}|:)"


def is_binary(head: bytes) -> bool:
    return re.match(rb"([^\s\0]+ )?\0B[A-Z\4]", head) is not None


def _exactly(file: IO[bytes], count: int) -> bytearray:
    if len(data := read_up_to(file, count)) < count:
        raise ValueError(f"the file ends at byte {file.tell()}, within a matrix")
    return data


def _word(file: IO[bytes]) -> bytes:
    """What comes before the next space, which it passes. It is empty at the end of the file."""
    word = b""
    for _ in range(_LONGEST_WORD + 1):
        if not (byte := file.read(1)) or (byte == b" " and word):
            return word
        word += byte.strip()
    raise ValueError(f"no key ends in the {_LONGEST_WORD} bytes before byte {file.tell()}")


def _array(file: IO[bytes], dtype: str, rows: int, columns: int) -> NDArray[Any]:
    if rows < 0 or columns < 0:
        raise ValueError(f"the matrix before byte {file.tell()} has shape [{rows}, {columns}]")
    data = _exactly(file, rows * columns * np.dtype(dtype).itemsize)
    return np.frombuffer(data, dtype).reshape(rows, columns)


def _compressed(file: IO[bytes], form: bytes) -> Matrix:
    lowest, span, rows, columns = struct.unpack("<ffii", _exactly(file, 16))
    if not math.isfinite(lowest + span):
        raise ValueError(f"the compressed matrix has values from {lowest} to {lowest + span}")

    def on_the_whole_range(dtype: str, *shape: int) -> Matrix:
        codes = _array(file, dtype, *shape)
        return np.asarray(lowest + span * (codes / np.iinfo(codes.dtype).max))

    if form != b"CM":
        return on_the_whole_range("<u2" if form == b"CM2" else "u1", rows, columns)
    # Each column has its own four percentiles, and its bytes run linearly between them.
    percentiles = on_the_whole_range("<u2", columns, 4)
    codes = _array(file, "u1", columns, rows)
    matrix = np.empty((rows, columns))
    for column in range(columns):
        matrix[:, column] = np.interp(codes[column], (0, 64, 192, 255), percentiles[column])
    return matrix


def _binary_matrix(file: IO[bytes]) -> Matrix:
    start, form = file.tell(), _word(file)
    if form in (b"CM", b"CM2", b"CM3"):
        return _compressed(file, form)
    if form not in (b"FM", b"DM"):
        raise ValueError(
            f"byte {start} starts {form[:8]!r}, which is not a matrix; Kaldi's vectors, "
            "alignments, posteriors and lattices cannot be decoded"
        )
    _, rows, _, columns = struct.unpack("<bibi", _exactly(file, 10))
    return _array(file, "<f4" if form == b"FM" else "<f8", rows, columns)


def binary_archive(file: IO[bytes]) -> Iterator[tuple[str | None, Matrix]]:
    """A file of one matrix has no key."""
    if file.read(2) == _BINARY:
        yield None, _binary_matrix(file)
        return
    file.seek(0)
    while key := _word(file).decode(errors="backslashreplace"):
        try:
            if _exactly(file, 2) != _BINARY:
                raise ValueError(f"no binary matrix starts at byte {file.tell() - 2}")
            matrix = _binary_matrix(file)
        except ValueError as error:
            raise ValueError(f"{key:.80}: {error}") from None
        yield key, matrix


TextRows = list[tuple[int, str]]


def text_archive(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[str | None, TextRows]]:
    """Each key, with the numbered lines between its brackets, for `text_matrix`."""
    remaining = iter(lines)
    for first, line in remaining:
        start = re.match(r"\s*(\S+\s+)?\[", line)
        if start is None:
            raise ValueError(f"line {first} is {line!r:.60}, but must be a key and '['")
        rows = []
        for number, row in itertools.chain([(first, line[start.end() :])], remaining):
            is_last = row.rstrip().endswith("]")
            rows.append((number, row.rstrip().removesuffix("]")))
            if is_last:
                break
        else:
            raise ValueError(f"the file ends before the ']' of the matrix on line {first}")
        yield start[1] and start[1].strip(), rows


def text_matrix(lines: TextRows) -> Matrix:
    rows: list[NDArray[np.float64]] = []
    for number, line in lines:
        if fields := line.split():
            append_row(rows, number, fields)
    return np.stack(rows) if rows else np.empty((0, 0))


def matrix_at(file: IO[bytes], offset: int) -> Matrix:
    with contextlib.suppress(OSError):  # an offset that no file can have
        file.seek(offset)
    if file.tell() != offset:
        raise ValueError(f"the file ends before byte {offset}")
    if file.read(2) == _BINARY:
        return _binary_matrix(file)
    file.seek(offset)
    lines = (line.decode(errors="replace") for line in file)
    if (first := next(lines, "")).lstrip()[:1] != "[":
        raise ValueError(f"no matrix starts at byte {offset}")
    _, rows = next(text_archive(enumerate(itertools.chain([first], lines), 1)))
    return text_matrix(rows)


class Location(NamedTuple):
    """Where a line of a script file points."""

    path: Path
    offset: int | None
    part: tuple[slice, ...]
    """Of the rows, then the columns."""


def parse_location(text: str, script: Path) -> Location:
    """A relative path starts at the current folder, as in Kaldi, or else at the script's."""
    if text.endswith("|"):
        raise ValueError(
            f"{text!r:.80} is a command, which pathsum never runs; run it yourself, and list the "
            "file that it makes"
        )
    found = re.fullmatch(rf"(.+?)(?::({_NUMBER}))?(?:\[({_RANGE}(?:,{_RANGE})?)\])?", text)
    if found is None:
        raise ValueError("the line has a key, but no file")
    path = Path(found[1])
    if not path.exists() and (script.parent / path).exists():
        path = script.parent / path
    ranges = [each.split(":") for each in found[3].split(",")] if found[3] else []
    part = tuple(slice(int(first or 0), int(last) + 1 if last else None) for first, last in ranges)
    return Location(path, None if found[2] is None else int(found[2]), part)
