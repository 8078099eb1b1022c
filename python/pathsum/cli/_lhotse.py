"""Lhotse's manifests of recordings, supervisions and cuts."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ._disk_map import DiskMap
from ._listed import Listed, channel_numbers, listed_by, seconds, segment_of
from ._rows import Row, read_rows
from ._segment import Segment

_PLAIN_CUTS = ("MonoCut", "MultiCut", "Cut")
_ROUNDING_SECONDS = 0.01
_REMEDY = "save its audio to a file, and list that"

Fields = dict[str, Any]


def is_lhotse(row: Row) -> bool:
    return _is_cut(row) or _is_supervision(row) or isinstance(row.fields.get("sources"), list)


def _is_cut(row: Row) -> bool:
    return str(row.fields.get("type")).endswith("Cut")


def _is_supervision(row: Row) -> bool:
    return all(type(row.fields.get(name)) in (int, float) for name in ("start", "duration")) and (
        "recording_id" in row.fields
    )


def lhotse_utterances(path: str, first: Row, rows: Iterable[Row]) -> Iterator[Listed]:
    """`first` tells which of the three kinds the file holds."""
    if _is_cut(first):
        return (listed_by(row, _cut) for row in rows)
    if _is_supervision(first):
        read = partial(_supervision, _recordings_beside(path))
        return (listed_by(row, read) for row in rows)
    return (listed_by(row, _recording) for row in rows)


def _recordings_beside(supervisions: str) -> DiskMap[Row]:
    folder, name = os.path.split(supervisions)
    path = os.path.join(folder, "recordings".join(name.rsplit("supervisions", 1)))
    if "supervisions" not in name or not os.path.isfile(path):
        raise ValueError(
            f"{supervisions}: Lhotse's supervisions need their recordings beside them, under the "
            "same name with 'recordings' for 'supervisions'; or give a manifest of cuts"
        )
    recordings = DiskMap[Row]()
    for row in read_rows(path):
        id = row.name(("id",))
        if row.fault or id is None:
            raise ValueError(f"{path}: line {row.line} {row.fault or 'has no id'}")
        if (first := recordings.add(id, row)) is not None and first.fields != row.fields:
            raise ValueError(f"{path}: line {row.line} repeats {id}, of line {first.line}")
    return recordings


def _recording(row: Row) -> tuple[str, Segment, None]:
    path, channels = _source(row.fields, None)
    return path, Segment(channels=channels), None


def _supervision(recordings: DiskMap[Row], row: Row) -> tuple[str, Segment, str | None]:
    id = row.name(("recording_id",)) or ""
    if (recording := recordings.get(id)) is None:
        raise ValueError(f"has the recording {id!r:.80}, which the recordings' manifest lacks")
    return *_part(recording.fields, row.fields), row.text


def _cut(row: Row) -> tuple[str, Segment, str | None]:
    cut = row.fields
    if cut.get("type") not in _PLAIN_CUTS:
        raise ValueError(f"is a {cut.get('type')!s:.40}, which only Lhotse can make; {_REMEDY}")
    if not isinstance(cut.get("recording"), dict):
        raise ValueError("is a cut with no recording")
    return *_part(cut["recording"], cut), _text(cut)


def _span(fields: Fields) -> tuple[float, float]:
    start = seconds("start", fields.get("start"))
    return start, start + seconds("duration", fields.get("duration"))


def _part(recording: Fields, fields: Fields) -> tuple[str, Segment]:
    path, channels = _source(recording, channel_numbers(fields.get("channel", 0)))
    return path, segment_of(*_span(fields), channels)


def _objects(fields: Fields, name: str) -> list[Fields]:
    found = fields.get(name) or []
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise ValueError(f"has {name} that are not a list of objects")
    return found


def _source(recording: Fields, wanted: tuple[int, ...] | None) -> tuple[str, tuple[int, ...]]:
    """The file that has these of the recording's channels, and their places in it."""
    for transform in _objects(recording, "transforms"):
        if transform.get("name") != "Resample":  # the audio is taken to the model's rate anyway
            raise ValueError(
                f"has the transform {transform.get('name')!s:.40}, which only Lhotse can apply; "
                f"{_REMEDY}"
            )
    sources = [
        (each, channel_numbers(each.get("channels"))) for each in _objects(recording, "sources")
    ]
    wanted = wanted or tuple(channel for _, channels in sources for channel in channels)
    for source, channels in sources:
        if set(wanted) <= set(channels):
            kind, path = source.get("type"), source.get("source")
            if kind not in ("file", "command") or not isinstance(path, str):
                raise ValueError(f"has a source of type {kind!r:.40}, not a file; {_REMEDY}")
            return path + " |" * (kind == "command"), tuple(map(channels.index, wanted))
    raise ValueError(f"needs channels {list(wanted)}, which no one file of its recording has")


def _text(cut: Fields) -> str | None:
    """A line for each supervision. There is none if one is cut off, since its words would be."""
    duration, lines = seconds("duration", cut.get("duration")), []
    for supervision in _objects(cut, "supervisions"):
        start, text = supervision.get("start"), supervision.get("text")
        if not isinstance(start, (int, float)) or not isinstance(text, str):
            return None
        last_start = duration - seconds("duration", supervision.get("duration"))
        if not -_ROUNDING_SECONDS <= start <= last_start + _ROUNDING_SECONDS:
            return None
        lines.append((start, text))
    return "\n".join(text for _, text in sorted(lines, key=lambda line: line[0])) if lines else None
