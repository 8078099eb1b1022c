"""Kaldi's data folders: `wav.scp` or another script, with any `segments` and `text` beside it."""

import os
import re
from collections.abc import Iterator
from functools import partial

from ._disk_map import DiskMap
from ._listed import Listed, channel_numbers, listed_by, seconds, segment_of
from ._rows import Row, read_rows
from ._segment import WHOLE, Segment


def file_beside(script: str, name: str) -> str | None:
    """A pipe has none."""
    return _file_in(os.path.dirname(script), name) if os.path.isfile(script) else None


def _file_in(folder: str, name: str) -> str | None:
    path = os.path.join(folder, name)
    return next(filter(os.path.isfile, (path, f"{path}.gz")), None)


def script_in(folder: str) -> str:
    if (script := _file_in(folder, "wav.scp")) is None:
        raise ValueError(f"{folder}: a folder is a manifest only if it is Kaldi's, with a wav.scp")
    return script


def segments_for(script: str) -> str | None:
    """Other scripts, such as one of scores, have a line for each utterance already."""
    is_of_recordings = os.path.basename(script).lower().startswith("wav.scp")
    return file_beside(script, "segments") if is_of_recordings else None


def script_utterances(script: str, rows: Iterator[Row]) -> Iterator[Listed]:
    if (segments := segments_for(script)) is None:
        return (listed_by(row, _whole_recording) for row in rows)
    recordings = DiskMap[tuple[int, str]]()
    for row in rows:
        id, location = row.fields["id"], row.fields["rest"]
        if (first := recordings.add(id, (row.line, location))) and first[1] != location:
            raise ValueError(f"{script}: line {row.line} repeats {id}, of line {first[0]}")
    read = partial(_segment, recordings)
    return (listed_by(row, read) for row in read_rows(segments, is_kaldi=True))


def _whole_recording(row: Row) -> tuple[str, Segment, None]:
    return row.fields["rest"], WHOLE, None


def _segment(recordings: DiskMap[tuple[int, str]], row: Row) -> tuple[str, Segment, None]:
    fields = row.fields["rest"].split()
    if len(fields) not in (3, 4):
        raise ValueError("must have an id, a recording, a start and an end, and may have a channel")
    id, start, end, *channel = fields
    if (recording := recordings.get(id)) is None:
        raise ValueError(f"has the recording {id!r:.80}, which wav.scp lacks")
    is_open = re.fullmatch(r"-1([.,]0*)?", end)
    segment = segment_of(
        seconds("start", start),
        None if is_open else seconds("end", end),
        channel_numbers(channel) if channel else None,
    )
    return recording[1], segment, None
