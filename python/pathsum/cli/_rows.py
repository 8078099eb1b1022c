"""The rows of a file that lists utterances, in any of its forms, one at a time."""

import contextlib
import csv
import json
import re
import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from ._text import numbered_lines, opened

Line = tuple[int, str]

ID_COLUMNS = ("id", "utt_id", "key")
PATH_COLUMNS = (
    "audio_filepath",
    "audio_path",
    "path",
    "file",
    "file_name",
    "filename",
    "wav_filename",
    "wav",
    "audio",
)
TEXT_COLUMNS = ("text", "transcript", "transcription", "sentence", "wrd")

_JSON_LINE = r'\s*\{\s*"'
_BARRED_LINE = r'\s*[^\s|]+\||[^\t|]*\.[A-Za-z]\w{1,3}"?\s*\|'
_LINES_THAT_TELL_THE_FORM = 1000
_MOST_TITLE_LINES = 10
_MOST_LINES_IN_A_TSV_ROW = 100
_LONGEST_FIELD = 1 << 26


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    """By their names, in lower case."""
    fault: str | None = None
    """What spoils this row alone, worded to follow "line 3"."""

    def name(self, columns: tuple[str, ...]) -> str | None:
        """An id or a path, from the first of these columns that has one."""
        for column in columns:
            value = self.fields.get(column)
            if type(value) in (str, int) and (name := str(value).strip()):
                return name
        return None

    @property
    def text(self) -> str | None:
        for column in TEXT_COLUMNS:
            if type(value := self.fields.get(column)) in (str, int):
                return str(value)
        return None


def _lines(path: str) -> Iterator[Line]:
    with opened(path) as file:
        yield from numbered_lines(file)


def read_rows(path: str, *, is_kaldi: bool = False) -> Iterator[Row]:
    """Kaldi's lines, which are also the last guess, have the fields `id` and `rest`."""
    try:
        yield from _kaldi_rows(_lines(path)) if is_kaldi else _rows(_lines(path))
    except ValueError as error:
        raise (
            error if str(error).startswith(f"{path}: ") else ValueError(f"{path}: {error}")
        ) from None


def _rows(rest: Iterator[Line]) -> Iterator[Row]:
    head = list(islice(rest, _LINES_THAT_TELL_THE_FORM))
    lines = chain(head, rest)
    if not head:
        return iter(())
    if re.match(r"\s*\[\s*(\{|$)", head[0][1]):
        return _json_list(list(lines))

    def share(pattern: str) -> float:
        """Not all need match, so that a title or a broken line is a fault of its own."""
        return sum(re.match(pattern, line) is not None for _, line in head) / len(head)

    if re.match(_JSON_LINE, head[0][1]) or share(_JSON_LINE) >= 0.5:
        return _json_lines(lines)
    if header := _header([line for _, line in head[:_MOST_TITLE_LINES]]):
        start, delimiter, names = header
        return _table(names, islice(lines, start + 1, None), delimiter)
    if share(_BARRED_LINE) >= 0.5:
        return _barred_rows(head, lines)
    if sum(_sclite_row(*line).fault is None for line in head) > 0.9 * len(head):
        return (_sclite_row(*line) for line in lines)
    return _kaldi_rows(lines)


def _header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Its index among the lines, since a title may come first, its delimiter, and its names."""
    choices = [
        (index, delimiter, [_column(name) for name in line.split(delimiter)])
        for index, line in enumerate(lines)
        for delimiter in "\t,;|"
    ]

    def has(names: list[str], columns: tuple[str, ...]) -> bool:
        return not set(names).isdisjoint(columns)

    with_texts = (
        each
        for each in choices
        if has(each[2], TEXT_COLUMNS) and has(each[2], ID_COLUMNS + PATH_COLUMNS)
    )
    with_files = (each for each in choices if has(each[2], PATH_COLUMNS))
    return next(with_texts, None) or max(with_files, key=lambda each: len(each[2]), default=None)


def _column(name: str) -> str:
    return "_".join(name.strip().strip('"#').lower().split())


def _json_row(number: int, record: object) -> Row:
    if not isinstance(record, dict):
        return Row(number, {}, "has JSON that is not an object")
    return Row(number, {name.lower(): value for name, value in record.items()})


def _json_lines(lines: Iterable[Line]) -> Iterator[Row]:
    for number, line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield Row(number, {}, f"is not valid JSON: {getattr(error, 'msg', error)}")
        else:
            yield _json_row(number, record)


def _json_list(lines: list[Line]) -> Iterator[Row]:
    try:
        records = json.loads("\n".join(line for _, line in lines))
    except (ValueError, RecursionError) as error:
        number = lines[getattr(error, "lineno", 1) - 1][0]
        raise ValueError(
            f"line {number} is not valid JSON: {getattr(error, 'msg', error)}"
        ) from None
    return (_json_row(lines[0][0], record) for record in records)


def _unquoted(field: str) -> str:
    """Only if a CSV writer could have quoted it so; other quotation marks are the text's own."""
    is_quoted = len(field) > 1 and field[0] == field[-1] == '"'
    if is_quoted and '"' not in field[1:-1].replace('""', ""):
        return field[1:-1].replace('""', '"')
    return field


def _tsv_fields(lines: Iterator[Line], width: int) -> Iterator[tuple[int, list[str]]]:
    """Most leave quotation marks bare, so a row is a line, unless only quoting makes it whole."""
    ahead = deque(islice(lines, _MOST_LINES_IN_A_TSV_ROW))
    while ahead:
        number, line = ahead[0]
        fields, count = line.split("\t"), 1
        if '"' in line:
            fields = list(map(_unquoted, fields))
            with contextlib.suppress(csv.Error):
                reader = _csv_reader((text for _, text in ahead), "\t")
                quoted = next(reader)
                taken = islice(ahead, reader.line_num)
                if len(quoted) == width and any(text.count("\t") != width - 1 for _, text in taken):
                    fields, count = quoted, reader.line_num
        yield number, fields
        for _ in range(count):
            ahead.popleft()
        ahead.extend(islice(lines, count))


def _csv_reader(lines: Iterable[str], delimiter: str) -> Any:
    csv.field_size_limit(_LONGEST_FIELD)  # the default is less than a book
    texts = (f"{line}\n" for line in lines)
    return csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)


def _csv_fields(lines: Iterator[Line], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    numbers: list[int] = []

    def texts() -> Iterator[str]:
        for number, line in lines:
            numbers.append(number)
            yield line

    try:
        for fields in _csv_reader(texts(), delimiter):
            yield numbers[0], fields
            numbers.clear()
    except csv.Error as error:
        raise ValueError(f"line {numbers[0]} is not valid CSV: {error}") from None


def _table(names: list[str], lines: Iterator[Line], delimiter: str) -> Iterator[Row]:
    if delimiter == "\t":
        rows = _tsv_fields(lines, len(names))
    elif delimiter == "|":
        rows = ((number, list(map(_unquoted, line.split("|")))) for number, line in lines)
    else:
        rows = _csv_fields(lines, delimiter)
    for number, fields in rows:
        row = Row(number, dict(zip(names, fields, strict=False)))
        if "".join(fields[len(names) :]).strip():
            yield row._replace(
                fault=f"has {len(fields)} fields, but the header has {len(names)}; put quotes "
                f"around a text with {delimiter!r} in it"
            )
        # Files that were joined repeat their header.
        elif "".join(fields).strip() and not all(
            _column(field) == name for field, name in zip(fields, names, strict=False)
        ):
            yield row


def _barred_rows(head: list[Line], lines: Iterable[Line]) -> Iterator[Row]:
    """Speech synthesis's lists: an id or a file, and then texts or speakers in any order.

    The fullest column is taken, which in LJSpeech is the one with its numbers spelled out.
    """
    sample = [line.split("|") for _, line in head if "|" in line]
    width = statistics.mode(map(len, sample))
    whole = [fields for fields in sample if len(fields) == width]
    column = max(range(width - 1, 0, -1), key=lambda at: sum(len(row[at]) for row in whole))
    for number, line in lines:
        fields = list(map(_unquoted, line.split("|")))
        if not "".join(fields).strip():
            continue
        name = "path" if re.search(r"\.[A-Za-z]\w{1,3}\s*$", fields[0]) else "id"
        if len(fields) == width:
            yield Row(number, {name: fields[0], "text": fields[column]})
        else:
            yield Row(number, {name: fields[0]}, f"has {len(fields)} fields, but most have {width}")


def _sclite_row(number: int, line: str) -> Row:
    text, bracket, id = line.rstrip().rpartition("(")
    if bracket and re.fullmatch(r"\S+\)", id):
        return Row(number, {"id": id[:-1], "text": text})
    return Row(number, {}, "does not end in an (id), as the others do")


def _kaldi_rows(lines: Iterable[Line]) -> Iterator[Row]:
    for number, line in lines:
        id, *rest = line.strip().split(maxsplit=1)
        yield Row(number, dict.fromkeys(("rest", "text"), "".join(rest)) | {"id": id})
