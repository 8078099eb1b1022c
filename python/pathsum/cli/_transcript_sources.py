"""Finding the text that each utterance is to be aligned with, and the numbers of its lines."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ._console import Console, some_of
from ._text import lines_of
from ._transcripts import (
    PATH_COLUMNS,
    SUFFIXES,
    Entry,
    Lines,
    files_by_id,
    only_file,
    read_entries,
)
from ._utterances import Pending, as_id, file_ids, file_stem

_NOT_PLAIN_TEXT = {
    r"\s*(\d+:)?\d+:\d+[.,]\d+\s*-->\s*\d+:\d": "a subtitle's times",
    r"0\s+\d{4,}\s+\S": "the times of an HTK or TIMIT label",
    r'File type = "ooTextFile': "Praat's header",
    r"\{\\rtf": "RTF's header",
}
"""Lines that would be aligned as though they were spoken."""


class Transcript(NamedTuple):
    source: str
    """The file that `lines` are numbered in."""
    lines: Lines

    @property
    def text(self) -> str:
        """Its line n is `lines[n - 1]`, whatever else might be taken for the end of a line."""
        return "\n".join(" ".join(line.splitlines()) for _, line in self.lines)


Finder = Callable[[Pending], Transcript]
Protect = Callable[[Path], None]
"""Is told of each file before it is read, so that no output replaces it."""


def add_transcript_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the transcripts", "By default, each is the .txt or .lab file beside its input."
    ).add_mutually_exclusive_group()
    group.add_argument("--text", help="what is said, in every input")
    group.add_argument("--text-file", metavar="FILE", help="the same, from a plain text file")
    group.add_argument(
        "--transcripts", metavar="PATH", help="texts by id: a table, Kaldi's text, or a folder"
    )
    group.add_argument(
        "--manifest", metavar="FILE", help="a table of files and their texts, in place of INPUT"
    )


def transcript_finder(flags: Namespace, protect: Protect, console: Console) -> Finder:
    """For any flag but --manifest."""
    if flags.text is not None:
        given = Transcript("--text", list(enumerate(flags.text.splitlines(), 1)))
        return lambda _: given
    if flags.text_file is not None:
        given = _plain_text(flags.text_file)
        return lambda _: given
    if flags.transcripts is None:
        return lambda pending: _plain_text(_sibling(pending, protect))
    if os.path.isdir(flags.transcripts):
        files = files_by_id(flags.transcripts)
        for each in files.values():
            for file in each:
                protect(file)

        def from_folder(pending: Pending) -> Transcript:
            _check_known(pending.id, files, flags.transcripts)
            return _plain_text(only_file(files[pending.id]))

        return from_folder
    entries: dict[str, list[Entry]] = {}
    for entry in _good_entries(flags.transcripts, console):
        entries.setdefault(entry.name, []).append(entry)

    def from_table(pending: Pending) -> Transcript:
        _check_known(pending.id, entries, flags.transcripts)
        first, *others = entries[pending.id]
        for other in others:
            if other.text != first.text:
                raise ValueError(
                    f"{flags.transcripts} gives {pending.id} two texts, on lines {first.line} and "
                    f"{other.line}"
                )
        return _row_text(flags.transcripts, first)

    return from_table


def read_manifest(path: str, console: Console) -> tuple[list[tuple[str, str]], Finder]:
    """Each utterance's id and file, and the way to its text. Bad rows are reported."""
    entries = _good_entries(path, console)
    if not any(entry.path for entry in entries):
        raise ValueError(
            f"{path}: a manifest needs a column of texts and one of files, named "
            f"{' or '.join(PATH_COLUMNS)}; texts by id alone go with INPUT and --transcripts"
        )
    files = {entry.path: _listed_file(entry.path, Path(path)) for entry in entries if entry.path}
    stems = file_ids(list(files.values()))
    rows: dict[str, Entry] = {}
    for entry in entries:
        with console.going_on_after_faults(path):
            if entry.path is None:
                raise ValueError(f"line {entry.line} names no file")
            if not re.fullmatch(r"None|0*[.,]?0*", str(entry.offset).strip()):
                raise ValueError(
                    f"line {entry.line} has an offset, but only whole files are aligned"
                )
            id = as_id(entry.id or stems[files[entry.path]])
            if rows.setdefault(id, entry) is not entry:
                raise ValueError(f"line {entry.line} repeats {id}, of line {rows[id].line}")
    listed = [(id, files[str(entry.path)]) for id, entry in rows.items()]
    return listed, lambda pending: _row_text(path, rows[pending.id])


def _listed_file(name: str, manifest: Path) -> str:
    """A relative path starts at the manifest's folder, or else at the current one."""
    choices = [manifest.parent / name, Path(name), manifest.parent / name.replace("\\", "/")]
    return str(next(filter(os.path.exists, choices), choices[0]))


def _good_entries(path: str, console: Console) -> list[Entry]:
    entries = []
    for entry in read_entries(path):
        if isinstance(entry, ValueError):
            console.fail(entry, path)
        else:
            entries.append(entry)
    return entries


def _row_text(path: str, entry: Entry) -> Transcript:
    return Transcript(path, [(entry.line, line) for line in entry.text.splitlines()])


def _check_known(id: str, known: Collection[str], source: str) -> None:
    if id not in known:
        ids = some_of(list(islice(known, 4))) or "none"
        raise ValueError(
            f"{source} has no text for {id!r}; its ids are {ids}, and a plain text goes with "
            "--text-file"
        )


def _sibling(pending: Pending, protect: Protect) -> Path:
    """An utterance that has a name within its file, as in an archive, goes by that."""
    stem = file_stem(pending.path) if pending.place == pending.path else pending.id
    names = [stem + suffix for each in SUFFIXES for suffix in (each, each.upper())]
    for name in names:
        file = Path(pending.path).parent / name
        if os.path.isfile(file) and file != Path(pending.path):
            protect(file)
            return file
    raise ValueError(
        f"there is no {stem}.txt or {stem}.lab beside it; give --text, --text-file or --transcripts"
    )


def _plain_text(path: str | Path) -> Transcript:
    with lines_of(path) as lines:
        for number, line in lines[:5]:
            for pattern, what in _NOT_PLAIN_TEXT.items():
                if re.match(pattern, line):
                    raise ValueError(f"line {number} has {what}; give the spoken text alone")
        return Transcript(str(path), lines)
