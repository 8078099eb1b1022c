"""What was truly said or written, by utterance."""

import contextlib
import csv
import json
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ._text import lines_of
from ._utterances import as_id, file_stem

Lines = list[tuple[int, str]]

SUFFIXES = (".txt", ".lab")
"""Of a file that holds one utterance's text, in order of preference."""
PATH_COLUMNS = ("path", "file", "file_name", "audio_filepath", "audio_path", "wav_filename")
_ID_COLUMNS = ("id", "utt_id", "key")
_TEXT_COLUMNS = ("text", "transcript", "transcription", "sentence")


class Entry(NamedTuple):
    """A row of a file that has many utterances' texts."""

    line: int
    text: str
    id: str | None
    path: str | None = None
    """It has this, or an id, or both."""
    offset: object = None
    """Where in that file the utterance starts, in NeMo's manifests."""

    @property
    def name(self) -> str:
        return as_id((file_stem(self.path or "") if self.id is None else self.id).strip())


Entries = Iterator[Entry | ValueError]
"""A fault stands in for a row that it spoils, if those after it can still be read."""


def read_transcripts(path: str) -> dict[str, str]:
    """From a file, or a folder with an ID.txt or ID.lab for each utterance."""
    if Path(path).is_dir():
        return {id: _whole_text(only_file(files)) for id, files in files_by_id(path).items()}
    texts: dict[str, str] = {}
    for entry in read_entries(path):
        if isinstance(entry, ValueError):
            raise ValueError(f"{path}: {entry}")
        if texts.setdefault(entry.name, entry.text) != entry.text:
            raise ValueError(f"{path}: line {entry.line} gives {entry.name} a second text")
    return texts


def read_entries(path: str) -> list[Entry | ValueError]:
    with lines_of(path) as lines:
        if entries := list(_entries(lines)):
            return entries
        raise ValueError("it has no texts")


def files_of_transcripts(path: str) -> list[Path]:
    if not Path(path).is_dir():
        return [Path(path)]
    return [file for file in sorted(Path(path).rglob("[!.]*")) if file.suffix.lower() in SUFFIXES]


def files_by_id(folder: str) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in files_of_transcripts(folder):
        files.setdefault(as_id(file.stem), []).append(file)
    return files


def only_file(files: list[Path]) -> Path:
    """Of those that are named for one utterance."""
    best = min(files, key=lambda file: SUFFIXES.index(file.suffix.lower()))
    for other in files:
        if other.parent != best.parent:
            raise ValueError(f"{best} and {other} are transcripts with the same name")
    return best


def _whole_text(path: Path) -> str:
    with lines_of(path) as lines:
        return " ".join(line for _, line in lines)


def _entries(lines: Lines) -> Entries:
    if lines and re.match(r'\s*(\{\s*"|\[\s*(\{|$))', lines[0][1]):
        return _json_records(lines)
    for start, (_, line) in enumerate(lines[:10]):  # a title may come before the header
        for delimiter in "\t,;":
            names = [name.strip(' "').lower() for name in line.split(delimiter)]
            if _is_header(names):
                return _table(names, lines[start + 1 :], delimiter)
    if lines and all(re.match(r"\s*[^\s|]+\|", line) for _, line in lines):
        return _barred_lines(lines)
    if all(re.search(r"\(\S+\)\s*$", line) for _, line in lines):
        return _sclite_lines(lines)
    return _kaldi_lines(lines)


def _is_header(names: list[str]) -> bool:
    return all(set(names) & set(kind) for kind in (_ID_COLUMNS + PATH_COLUMNS, _TEXT_COLUMNS))


def _entry(number: int, record: dict[str, object]) -> Entry | ValueError:
    id, path, text = (
        next((record[name] for name in names if name in record), None)
        for names in (_ID_COLUMNS, PATH_COLUMNS, _TEXT_COLUMNS)
    )
    id, path = (None if each is None else str(each).strip() or None for each in (id, path))
    if not (id or path) or not isinstance(text, str):
        return ValueError(f"line {number} needs a text, and an id or a file")
    return Entry(number, text, id, path, record.get("offset"))


def _json_records(lines: Lines) -> Entries:
    """One on each line, or a list of them."""
    is_list = lines[0][1].lstrip().startswith("[")
    for number, text in [(lines[0][0], "\n".join(line for _, line in lines))] if is_list else lines:
        try:
            records = list(map(dict, json.loads(text) if is_list else [json.loads(text)]))
        except (TypeError, ValueError, RecursionError) as error:
            yield ValueError(f"line {number} does not start valid JSON: {error}")
        else:
            yield from (_entry(number, record) for record in records)


def _unquoted(field: str) -> str:
    """Only if a CSV writer could have quoted it so; other quotation marks are the text's own."""
    is_quoted = len(field) > 1 and field[0] == field[-1] == '"'
    if is_quoted and '"' not in field[1:-1].replace('""', ""):
        return field[1:-1].replace('""', '"')
    return field


def _tsv_rows(lines: Lines, width: int) -> list[tuple[int, list[str]]]:
    """Most leave quotation marks bare, so a row is a line, unless only quoting makes rows whole."""
    rows = [(number, list(map(_unquoted, line.split("\t")))) for number, line in lines]
    if any(len(fields) != width for _, fields in rows):
        with contextlib.suppress(ValueError):
            quoted = list(_csv_rows(lines, "\t"))
            if all(len(fields) == width for _, fields in quoted):
                return quoted
    return rows


def _csv_rows(lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    texts = (f"{line}\n" for _, line in lines)
    rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from ((lines[rows.line_num - 1][0], fields) for fields in rows)
    except csv.Error as error:
        raise ValueError(f"line {lines[rows.line_num - 1][0]} is not valid CSV: {error}") from None


def _table(names: list[str], lines: Lines, delimiter: str) -> Entries:
    rows = _tsv_rows(lines, len(names)) if delimiter == "\t" else _csv_rows(lines, delimiter)
    for number, fields in rows:
        if any(fields[len(names) :]):
            yield ValueError(
                f"line {number} has {len(fields)} fields, but the header has {len(names)}; put "
                f"quotes around a text with {delimiter!r} in it"
            )
        elif any(fields):
            yield _entry(number, dict(zip(names, fields, strict=False)))


def _barred_lines(lines: Lines) -> Entries:
    """Speech synthesis's lists: an id or a file, and then texts or speakers in any order.

    The fullest column is taken, which in LJSpeech is the one with its numbers spelled out.
    """
    rows = [(number, line.split("|")) for number, line in lines]
    width = statistics.mode(len(fields) for _, fields in rows)
    whole = [fields for _, fields in rows if len(fields) == width]
    column = max(range(width - 1, 0, -1), key=lambda at: sum(len(row[at]) for row in whole))
    for number, fields in rows:
        if len(fields) != width:
            yield ValueError(f"line {number} has {len(fields)} fields, but most have {width}")
        else:
            is_file = re.search(r"\.[A-Za-z]\w{1,3}$", fields[0])
            yield _entry(number, {"path" if is_file else "id": fields[0], "text": fields[column]})


def _sclite_lines(lines: Lines) -> Entries:
    for number, line in lines:
        text, _, id = line.rstrip().removesuffix(")").rpartition("(")
        yield Entry(number, text, id)


def _kaldi_lines(lines: Lines) -> Entries:
    for number, line in lines:
        id, *text = line.split(maxsplit=1)
        yield Entry(number, "".join(text), id)
