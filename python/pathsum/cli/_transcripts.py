"""What was truly said or written, by utterance."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ._console import Console
from ._disk_map import DiskMap
from ._rows import ID_COLUMNS, PATH_COLUMNS, Line, Row, read_rows
from ._text import lines_of
from ._utterances import as_id, file_stem

SUFFIXES = (".txt", ".lab")
"""Of a file that holds one utterance's text, in order of preference."""


class Transcript(NamedTuple):
    source: str
    lines: list[Line]
    row: int | None = None
    """Its line in `source`, if that has many texts. `lines` are then numbered within the text."""

    @classmethod
    def of_row(cls, source: str, row: int, text: str) -> "Transcript":
        return cls(source, list(enumerate(text.splitlines(), 1)), row)

    @property
    def text(self) -> str:
        """Its line n is `lines[n - 1]`, whatever else might be taken for the end of a line."""
        return "\n".join(" ".join(line.splitlines()) for _, line in self.lines)


class _Entry(NamedTuple):
    id: str
    line: int
    text: str
    rival: int | None = None
    """A line that gives the id another text."""


class TextsById:
    """From a file of many texts, or a folder with an ID.txt or ID.lab for each utterance.

    With a console, a bad row spoils only its own utterance. Without one, it is an error.
    """

    def __init__(
        self, path: str, console: Console | None, rows: Iterable[Row] | None = None
    ) -> None:
        self.path = path
        self._files: dict[str, list[Path]] = {}
        self._entries = DiskMap[_Entry]()
        if os.path.isdir(path):
            for file in files_of_transcripts(path):
                self._files.setdefault(as_id(file.stem), []).append(file)
            return
        for row in read_rows(path) if rows is None else rows:
            name = row.name(ID_COLUMNS) or file_stem(row.name(PATH_COLUMNS) or "")
            if row.fault or not name or (text := row.text) is None:
                fault = row.fault or "needs a text, and an id or a file"
                if console is None:
                    raise ValueError(f"{path}: line {row.line} {fault}")
                console.fail(f"{path}: line {row.line} {fault}")
                continue
            first = self._entries.add(as_id(name), _Entry(as_id(name), row.line, text))
            if first is not None and first.text.split() != text.split():
                if console is None:
                    raise ValueError(f"{path}: line {row.line} gives {first.id} a second text")
                self._entries[first.id] = first._replace(rival=row.line)
        if not self._entries:
            raise ValueError(f"{path}: it has no texts")

    def __len__(self) -> int:
        return len(self._files) + len(self._entries)

    def some_ids(self) -> list[str]:
        return list(islice(self._files or (each.id for each in self._entries.values()), 4))

    def get(self, id: str) -> Transcript | None:
        if files := self._files.get(id):
            with lines_of(file := _only_file(files)) as lines:
                return Transcript(str(file), lines)
        if (entry := self._entries.get(id)) is None:
            return None
        if entry.rival is not None:
            raise ValueError(
                f"{self.path} gives {id} two texts, on lines {entry.line} and {entry.rival}"
            )
        return Transcript.of_row(self.path, entry.line, entry.text)


def files_of_transcripts(path: str) -> list[Path]:
    if not Path(path).is_dir():
        return [Path(path)]
    return [file for file in sorted(Path(path).rglob("[!.]*")) if file.suffix.lower() in SUFFIXES]


def _only_file(files: list[Path]) -> Path:
    """Of those that are named for one utterance."""
    best = min(files, key=lambda file: SUFFIXES.index(file.suffix.lower()))
    for other in files:
        if other.parent != best.parent:
            raise ValueError(f"{best} and {other} are transcripts with the same name")
    return best
