"""A corpus's utterances, from a manifest of any form, each with an id of its own."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice

from ._console import Console, counted
from ._disk_map import DiskMap
from ._kaldi_folder import file_beside, script_in, script_utterances, segments_for
from ._lhotse import is_lhotse, lhotse_utterances
from ._listed import Listed, channel_numbers, listed_by, seconds, segment_of
from ._output_file import content_suffix
from ._rows import PATH_COLUMNS, Row, read_rows
from ._segment import Segment
from ._transcripts import TextsById
from ._utterances import as_id, file_stem

_START_COLUMNS = ("offset", "start", "start_time", "begin", "begin_time")
_END_COLUMNS = ("end", "end_time")
_CHANNEL_COLUMNS = ("channel", "channel_selector")
_ROWS_THAT_TELL_THE_FORM = 100


class Manifest:
    """Reads the whole file once, into a temporary one, so a later edit or a pipe does no harm.

    `texts` names a file or folder of texts by id, which replace the manifest's own.
    """

    def __init__(self, path: str, texts: str | None, console: Console) -> None:
        path = script_in(path) if os.path.isdir(path) else path
        rows = read_rows(path, is_kaldi=content_suffix(path) == ".scp")
        head = list(islice(rows, _ROWS_THAT_TELL_THE_FORM))
        first = next((row for row in head if row.fields), Row(0, {}))
        rows = chain(head, rows)
        self.source = path
        """The file that the utterances' lines are numbered in."""
        self._texts = None if texts is None else TextsById(texts, console)
        if content_suffix(path) == ".scp" or all(map(_is_script_line, head or [first])):
            utterances = script_utterances(path, rows)
            self.source = segments_for(path) or path
            if texts is None and (texts := file_beside(path, "text")) and os.path.getsize(texts):
                self._texts = TextsById(texts, console, read_rows(texts, is_kaldi=True))
        elif any(row.fields.keys() & PATH_COLUMNS for row in head):
            utterances = (listed_by(row, _of_table) for row in rows)
        elif is_lhotse(first):
            utterances = lhotse_utterances(path, first, rows)
        elif head and all(row.fault for row in head):
            raise ValueError(f"{path}: line {head[0].line} {head[0].fault}")
        elif head:
            raise ValueError(
                f"{path}: a manifest needs a header that names its column of files, such as "
                "'path', unless it is NeMo's, Lhotse's or Kaldi's; texts by id alone go with "
                "--transcripts or --references"
            )
        else:
            utterances = iter(())
        self._store(utterances, console)

    def _store(self, utterances: Iterator[Listed], console: Console) -> None:
        self._utterances = DiskMap[Listed]()
        self._paths_differ = DiskMap[bool]()
        """For each file's name that recurs in rows with no id."""
        first_paths = DiskMap[str]()
        self.has_texts = self._texts is not None
        for each in utterances:
            self._utterances.add(None, each)
            self.has_texts |= each.text is not None
            if each.path and not each.id:
                stem = file_stem(each.path)
                if (first := first_paths.add(stem, each.path)) is not None:
                    if first != each.path:
                        self._paths_differ[stem] = True
                    else:
                        self._paths_differ.add(stem, False)
            if len(self) % 1000 == 0:
                console.progress(f"Reading {self.source}: {counted(len(self), 'row')}")
        if not len(self):
            raise ValueError(f"{self.source}: it lists no utterances")
        if self._texts is not None and len(self._texts) > len(self):
            console.note(
                f"{self._texts.path} has {len(self._texts):,} texts, but {self.source} lists only "
                f"{counted(len(self), 'utterance')}."
            )

    def __len__(self) -> int:
        return len(self._utterances)

    def __iter__(self) -> Iterator[Listed]:
        lines = DiskMap[int]()
        for each in self._utterances.values():
            id = as_id(each.id) if each.id else each.path and as_id(self._made_id(each))
            if id != each.id:
                each = each._replace(id=id)
            if each.fault:
                yield each
            elif (line := lines.add(id, each.line)) is not None:
                yield each._replace(fault=f"repeats {id}, of line {line}")
            else:
                yield self._with_text(each)

    def _made_id(self, utterance: Listed) -> str:
        """The file's name, with as much more as it takes to tell the rows apart."""
        stem = file_stem(utterance.path)
        if (paths_differ := self._paths_differ.get(stem)) is None:
            return stem
        id = utterance.path if paths_differ else stem
        start, end, channels = utterance.segment
        if start is not None:
            id += "".join(f"-{1000 * time:08.0f}" for time in (start, end) if time is not None)
        if channels is not None:
            id += "".join(f"-{channel}" for channel in channels)
        return id

    def _with_text(self, utterance: Listed) -> Listed:
        if self._texts is None:
            return utterance
        try:
            transcript = self._texts.get(utterance.id)
        except (ValueError, OSError) as error:
            return utterance._replace(fault=f"has no usable text: {error}")
        return utterance._replace(text=None if transcript is None else transcript.text)


def _is_script_line(row: Row) -> bool:
    location = row.fields.get("rest")
    return isinstance(location, str) and bool(
        re.search(r"(\.\w{2,4}(:\d+\S{0,80})?|\|)$", location)
    )


def _of_table(row: Row) -> tuple[str, Segment, str | None]:
    """A row of a table, or one of NeMo's."""

    def given(columns: tuple[str, ...]) -> tuple[str, object] | None:
        for column in columns:
            if (value := row.fields.get(column)) is not None and str(value).strip():
                return column, value
        return None

    start = end = channels = None
    if found := given(_START_COLUMNS):
        start = seconds(*found)
    if found := given(_END_COLUMNS):
        start, end = start or 0.0, seconds(*found)
    # Elsewhere than in NeMo's, a duration alone describes the file, and in any unit.
    elif (start is not None or "audio_filepath" in row.fields) and (found := given(("duration",))):
        duration = seconds(*found)
        end = (start or 0) + duration if duration else None
    if (found := given(_CHANNEL_COLUMNS)) and found[1] != "average":
        channels = channel_numbers(found[1])
    return row.name(PATH_COLUMNS) or "", segment_of(start, end, channels), row.text
