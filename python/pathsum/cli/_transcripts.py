"""What was truly said or written, by utterance."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from ._text import lines_of
from ._utterances import as_id

Lines = list[tuple[int, str]]
Entries = Iterator[tuple[int, str, str]]
"""Each one's line, id and text."""

_ID_COLUMNS = ("id", "utt_id", "key")
_PATH_COLUMNS = ("path", "file", "file_name", "audio_filepath")
_TEXT_COLUMNS = ("text", "transcript", "transcription", "sentence")


def read_transcripts(path: str) -> dict[str, str]:
    """From a file, or a folder with an ID.txt for each utterance."""
    if Path(path).is_dir():
        return {
            as_id(file.stem): _whole_text(file) for file in sorted(Path(path).rglob("[!.]*.txt"))
        }
    texts: dict[str, str] = {}
    with lines_of(path) as lines:
        for number, id, text in _entries(lines):
            if texts.setdefault(as_id(id.strip()), text) != text:
                raise ValueError(f"line {number} gives {id} a second text")
        if not texts:
            raise ValueError("it has no texts")
    return texts


def _whole_text(path: Path) -> str:
    with lines_of(path) as lines:
        return " ".join(line for _, line in lines)


def _entries(lines: Lines) -> Entries:
    if lines and re.match(r'\s*(\{\s*"|\[\s*(\{|$))', lines[0][1]):
        return _json_records(lines)
    for start, (_, line) in enumerate(lines[:10]):  # a title may come before the header
        for delimiter in "\t,;":
            names = [name.strip(' "').lower() for name in line.split(delimiter)]
            if _columns(names) is not None:
                return _table(names, lines[start + 1 :], delimiter)
    if all(re.search(r"\(\S+\)\s*$", line) for _, line in lines):
        return _sclite_lines(lines)
    return _kaldi_lines(lines)


def _columns(names: list[str]) -> tuple[str, str] | None:
    """Those of the id, or of a path that stands for it, and of the text."""
    id = next((name for name in (*_ID_COLUMNS, *_PATH_COLUMNS) if name in names), None)
    text = next((name for name in _TEXT_COLUMNS if name in names), None)
    return None if id is None or text is None else (id, text)


def _entry(number: int, record: dict[str, object]) -> tuple[int, str, str]:
    columns = _columns(list(record))
    if columns is None or not isinstance(text := record[columns[1]], str):
        raise ValueError(f"line {number} needs an id and a text")
    id = str(record[columns[0]])
    return number, Path(id).stem if columns[0] in _PATH_COLUMNS else id, text


def _json_records(lines: Lines) -> Entries:
    """One on each line, or a list of them."""
    is_list = lines[0][1].lstrip().startswith("[")
    for number, text in [(lines[0][0], "\n".join(line for _, line in lines))] if is_list else lines:
        try:
            records = list(map(dict, json.loads(text) if is_list else [json.loads(text)]))
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"line {number} does not start valid JSON: {error}") from None
        yield from (_entry(number, record) for record in records)


def _rows(lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == "\t":  # most such files leave quotation marks bare, so a row is a line
        for number, line in lines:
            yield (
                number,
                [
                    re.sub(r'^"(.*)"$', r"\1", field).replace('""', '"')
                    for field in line.split("\t")
                ],
            )
        return
    texts = (f"{line}\n" for _, line in lines)
    rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from ((lines[rows.line_num - 1][0], fields) for fields in rows)
    except csv.Error as error:
        raise ValueError(f"line {lines[rows.line_num - 1][0]} is not valid CSV: {error}") from None


def _table(names: list[str], lines: Lines, delimiter: str) -> Entries:
    for number, fields in _rows(lines, delimiter):
        if any(fields[len(names) :]):
            raise ValueError(
                f"line {number} has {len(fields)} fields, but the header has {len(names)}; put "
                f"quotes around a text with {delimiter!r} in it"
            )
        if any(fields):
            yield _entry(number, dict(zip(names, fields, strict=False)))


def _sclite_lines(lines: Lines) -> Entries:
    for number, line in lines:
        text, _, id = line.rstrip().removesuffix(")").rpartition("(")
        yield number, id, text


def _kaldi_lines(lines: Lines) -> Entries:
    for number, line in lines:
        id, *text = line.split(maxsplit=1)
        yield number, id, "".join(text)
