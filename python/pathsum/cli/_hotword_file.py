"""Hotwords and their boosts, from flags and from a list or a table in a file."""

import math
import re
from collections.abc import Iterable

from ._score_table import fields_of, number_in
from ._text import lines_of

DEFAULT_BOOST = 6.0
_BOOST_COLUMN = r"(?i)\s*(boost|weight|score|bonus)s?\s*"


def given_hotwords(entries: Iterable[str], path: str | None) -> dict[str, float] | None:
    pairs = [_with_boost(entry, "\t") for entry in entries]
    if path is not None:
        with lines_of(path) as lines:
            pairs += _rows([(number, line) for number, line in lines if not line.startswith("# ")])
    return {" ".join(text.split()): boost for text, boost in pairs if text.strip()} or None


def _rows(lines: list[tuple[int, str]]) -> list[tuple[str, float]]:
    delimiter = next((each for each in ";," if _is_table(lines, each)), "\t")
    if lines and _is_header(lines[0][1], delimiter):
        lines = lines[1:]
    rows = []
    for number, line in lines:
        try:
            rows.append(_with_boost(line, delimiter))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return rows


def _is_header(line: str, delimiter: str) -> bool:
    fields = fields_of(line, delimiter)
    return len(fields) == 2 and re.fullmatch(_BOOST_COLUMN, fields[1]) is not None


def _is_table(lines: list[tuple[int, str]], delimiter: str) -> bool:
    """A phrase may have a comma, but half of them will not end in a number after it."""
    if any("\t" in line.strip() for _, line in lines):
        return False
    if lines and _is_header(lines[0][1], delimiter):
        return True
    rows = (fields_of(line, delimiter) for _, line in lines)
    boosted = sum(
        len(row) == 2 and _is_boost(row[1]) and not re.search(r":[-+]?\d+$|^[\d\s]*$", row[0])
        for row in rows
    )
    return 2 * boosted >= max(len(lines), 1)


def _is_boost(field: str) -> bool:
    return (number := number_in(field)) is not None and math.isfinite(number)


def _with_boost(line: str, delimiter: str) -> tuple[str, float]:
    text, *rest = fields_of(line.strip(), delimiter) or [""]
    if not rest:
        phrase, _, end = text.rpartition(":")
        # The colon in "John 3:16" is part of the phrase.
        if not (phrase.strip() and _is_boost(end)) or phrase[-1].isdigit():
            return text, DEFAULT_BOOST
        text, rest = phrase, [end]
    boost = " ".join(rest).strip().removeprefix(":")
    if not _is_boost(boost):
        raise ValueError(f"the boost of {text!r:.60} is {boost!r:.40}, not a number")
    return text, number_in(boost) or 0.0
