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
_UNNAMED_COLUMN = r'("")?[,;\t]'


def fields_of(line: str, delimiter: str) -> list[str]:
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
        numbers = list(map(number_in, fields))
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


def number_in(field: str) -> float | None:
    try:
        return float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def delimiter_of(line: str, delimiters: Iterable[str] = _DELIMITERS) -> str | None:
    """None unless the line is two or more numbers."""
    for delimiter in delimiters:
        fields = fields_of(line, delimiter)
        if len(fields) > 1 and None not in map(number_in, fields):
            return delimiter
    return None


def _refuse_damaged_row(number: int, line: str) -> None:
    """A title or a header has few numbers, other than digits that are tokens."""
    for delimiter in _DELIMITERS:
        fields = fields_of(line, delimiter)
        scores = sum(number_in(each) is not None and not each.strip().isdigit() for each in fields)
        if scores and 2 * scores >= len(fields) > 1:
            append_row([], number, fields)  # which names the field


def _counts_up(numbers: NDArray[np.float64] | list[int]) -> bool:
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def _refuse_thousands(lines: list[tuple[int, str]]) -> None:
    """Beside a count of 125, "12,000" and "12.000" may be twelve or twelve thousand."""
    grouped, has_plain = None, False
    for number, line in lines:
        for field in fields_of(line, delimiter_of(line, ";\t ") or ("," if '"' in line else ";")):
            if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", field := field.strip()):
                grouped = grouped or (number, field)
            elif re.fullmatch(r"\d{1,3}", field):
                has_plain |= int(field) > 0
            elif number_in(field) is not None:
                return
    if grouped and has_plain:
        raise ValueError(
            f"line {grouped[0]}: {grouped[1]!r} could have decimals or thousands; write counts "
            "with digits alone, or decimals with another number of places"
        )


def _without_row_numbers(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """As pandas and R write a column. With commas, "1,25" would otherwise pass for a decimal."""
    pairs = [re.fullmatch(r'"?(\d{1,9})"?[,;\t ]\s*(\S+)', line) for _, line in lines]
    start = next((index for index, pair in enumerate(pairs) if pair), len(lines))
    rows = [pair for pair in pairs[start:] if pair]
    if len(rows) < max(len(lines) - start, 3) or not _counts_up([int(row[1]) for row in rows]):
        return lines
    return [(number, row[2]) for (number, _), row in zip(lines[start:], rows, strict=True)]


def read_vector(lines: list[tuple[int, str]]) -> NDArray[np.float64]:
    """One row or one column, with any header, and any brackets of JSON or Kaldi."""
    lines = [
        (number, bare)
        for number, line in lines
        if (bare := line.strip("[],; \t")) and not re.match(_COMMENT, bare)
    ]
    lines = _without_row_numbers(lines)
    _refuse_thousands(lines)
    numeric = [
        index for index, (_, line) in enumerate(lines) if number_in(line.strip('"')) is not None
    ]
    if len(numeric) < 2:
        if not any(delimiter_of(line) for _, line in lines):
            last = f"; line {lines[-1][0]} is {lines[-1][1]!r:.60}" if lines else ""
            raise ValueError(f"there must be one row or column of numbers, with no names{last}")
        return read_table(lines).squeeze()
    column: list[NDArray[np.float64]] = []
    for number, line in lines[numeric[0] :]:
        append_row(column, number, [line.strip('"')])
    return np.concatenate(column)


def read_table(lines: Iterable[tuple[int, str]]) -> NDArray[np.float64]:
    """It skips comments, a title, a header, and the row numbers that pandas and R write."""
    rows: list[NDArray[np.float64]] = []
    preamble: list[tuple[int, str]] = []
    delimiter, header = None, ""
    for number, line in lines:
        if re.match(_COMMENT, line) or not line.strip(',;\t" '):
            continue
        if delimiter is None and (delimiter := delimiter_of(line)) is None:
            preamble.append((number, line))
            header = line
            continue
        append_row(rows, number, fields_of(line, delimiter))
        if len(rows) == 1 and len(rows[0]) > 2 and _counts_up(rows[0]):
            rows.clear()  # the columns' numbers
    for number, line in preamble:
        _refuse_damaged_row(number, line)
    if not rows:
        last = f"; line {preamble[-1][0]} is {preamble[-1][1]!r:.60}" if preamble else ""
        raise ValueError(
            f"this is not a .npy, .npz, JSON or Kaldi file, and no line is a row of scores{last}"
        )
    table = np.stack(rows)
    has_row_numbers = _counts_up(table[:, 0]) and (
        len(table) > 2 or re.match(_UNNAMED_COLUMN, header)
    )
    return table[:, 1:] if has_row_numbers and table.shape[1] > 2 else table
