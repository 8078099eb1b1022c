"""A matrix as delimited text, with a frame on each line."""

import csv
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_DELIMITERS = (";", "\t", ",", " ")
"""Commas come late, since beside semicolons and tabs they are decimal points."""
_COMMENT = r"\s*#(?![A-Z/0]{3,}[!?]|N/A|#{3})"
"""A spreadsheet's errors, such as #NUM!, are no comments."""


def _fields(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        try:
            fields = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            fields = [line]
    else:
        fields = line.split(None if delimiter == " " else delimiter)
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def append_row(rows: list[NDArray[np.float64]], line: int, fields: list[str]) -> None:
    """Raises a ValueError unless the fields are numbers, and as many as the other rows have."""
    try:
        rows.append(np.array(fields, np.float64))
    except ValueError:
        numbers = list(map(_number, fields))
        if None in numbers:
            column = numbers.index(None)
            raise ValueError(
                f"line {line}: field {column + 1} is {fields[column]!r:.40}, not a number"
            ) from None
        rows.append(np.array(numbers))
    if len(fields) != len(rows[0]):
        raise ValueError(
            f"line {line} has {len(fields)} numbers, but those before it have {len(rows[0])}"
        )


def _number(field: str) -> float | None:
    try:
        return float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def delimiter_of(line: str) -> str | None:
    """None unless the line is two or more numbers."""
    for delimiter in _DELIMITERS:
        fields = _fields(line, delimiter)
        if len(fields) > 1 and None not in map(_number, fields):
            return delimiter
    return None


def _refuse_damaged_row(number: int, line: str) -> None:
    """A title or a header has few numbers, other than digits that are tokens."""
    for delimiter in _DELIMITERS:
        fields = _fields(line, delimiter)
        scores = sum(_number(each) is not None and not each.strip().isdigit() for each in fields)
        if scores and 2 * scores >= len(fields) > 1:
            append_row([], number, fields)  # which names the field


def _counts_up(numbers: NDArray[np.float64]) -> bool:
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def read_vector(lines: list[tuple[int, str]]) -> NDArray[np.float64]:
    """One row or one column, with any header, and any brackets of JSON or Kaldi."""
    lines = [(number, bare) for number, line in lines if (bare := line.strip("[],; \t"))]
    numeric = [
        index for index, (_, line) in enumerate(lines) if _number(line.strip('"')) is not None
    ]
    if len(numeric) < 2:
        return read_table(lines).squeeze()
    column: list[NDArray[np.float64]] = []
    for number, line in lines[numeric[0] :]:
        if not re.match(_COMMENT, line):
            append_row(column, number, [line.strip('"')])
    return np.concatenate(column)


def read_table(lines: Iterable[tuple[int, str]]) -> NDArray[np.float64]:
    """It skips comments, a title, a header, and the row numbers that pandas and R write."""
    rows: list[NDArray[np.float64]] = []
    preamble: list[tuple[int, str]] = []
    delimiter = None
    for number, line in lines:
        if re.match(_COMMENT, line) or not line.strip(',;\t" '):
            continue
        if delimiter is None and (delimiter := delimiter_of(line)) is None:
            preamble.append((number, line))
            continue
        append_row(rows, number, _fields(line, delimiter))
        if len(rows) == 1 and len(rows[0]) > 2 and _counts_up(rows[0]):
            rows.clear()  # the columns' numbers
    for number, line in preamble:
        _refuse_damaged_row(number, line)
    if not rows:
        start = f"; line {preamble[0][0]} is {preamble[0][1]!r:.60}" if preamble else ""
        raise ValueError(
            f"this is not a .npy, .npz, JSON or Kaldi file, and no line is a row of scores{start}"
        )
    table = np.stack(rows)
    has_row_numbers = len(table) > 2 and _counts_up(table[:, 0])
    return table[:, 1:] if has_row_numbers and table.shape[1] > 2 else table
