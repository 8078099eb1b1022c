"""An utterance as a manifest lists it, and the fields that every form of manifest has."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from ._rows import ID_COLUMNS, Row
from ._segment import WHOLE, Segment


class Listed(NamedTuple):
    line: int
    id: str = ""
    path: str = ""
    """As the manifest has it."""
    segment: Segment = WHOLE
    text: str | None = None
    fault: str | None = None
    """Why it cannot be done, worded to follow "line 3"."""


def listed_by(row: Row, read: Callable[[Row], tuple[str, Segment, str | None]]) -> Listed:
    """`read` gives the path, segment and text, or raises a ValueError with the row's fault."""
    id = row.name(ID_COLUMNS) or ""
    if row.fault:
        return Listed(row.line, id, fault=row.fault)
    try:
        path, segment, text = read(row)
    except ValueError as error:
        return Listed(row.line, id, fault=str(error))
    if path.endswith("|"):
        fault = (
            f"has the command {path!r:.80}, which pathsum never runs; run it yourself, and list "
            "the file that it makes"
        )
        return Listed(row.line, id, fault=fault)
    if not path or "\0" in path:
        return Listed(row.line, id, fault="names no file")
    return Listed(row.line, id, path, segment, text)


def seconds(name: str, value: object) -> float:
    """From a number, or text with a decimal point or comma."""
    text = str(value).strip().replace(",", ".")
    if re.fullmatch(r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text) and math.isfinite(
        float(text)
    ):
        return float(text)
    raise ValueError(f"has the {name} {value!r:.40}, which must be a number of seconds, from 0")


def channel_numbers(value: object) -> tuple[int, ...]:
    """From one, or a list."""
    texts = [str(each).strip() for each in (value if isinstance(value, list) else [value])]
    if not texts or not all(re.fullmatch(r"[0-9]{1,4}(\.0+)?", each) for each in texts):
        raise ValueError(f"has the channel {value!r:.40}, which must be a whole number, from 0")
    return tuple(int(float(each)) for each in texts)


def segment_of(start: float | None, end: float | None, channels: tuple[int, ...] | None) -> Segment:
    if end is not None and not (start or 0) < end < math.inf:
        raise ValueError(f"has a segment from {start or 0:g} s to {end:g} s, which is empty")
    return Segment(start, end, channels)
