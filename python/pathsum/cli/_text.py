"""Text as people save it: in the encodings, and with the line ends, that the library reads."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .._files import UNPACKING_FAULTS, unzipped

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}


def encoding_of(head: bytes) -> str:
    return next((name for marks, name in _MARKS.items() if head.startswith(marks)), "utf-8-sig")


@contextlib.contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    """As `unzipped`, with a ValueError for damage. "-" is standard input."""
    try:
        with unzipped("/dev/stdin" if path == "-" else path) as file:
            yield file
    except UNPACKING_FAULTS as error:
        raise ValueError(f"{path}: the file is damaged or cut short: {error}") from None


def head_of(file: IO[bytes], count: int = 1 << 16) -> bytes:
    head = file.read(count)
    file.seek(0)
    return head


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without their ends."""
    text = io.TextIOWrapper(file, encoding_of(head_of(file, 4)), "surrogateescape")  # type: ignore[type-var]
    try:
        for number, line in enumerate(text, 1):
            if "\0" in line or (not line.isascii() and not _is_unicode(line)):
                raise ValueError(f"line {number} is not UTF-8 text")
            if (line := line.rstrip("\n\x1a").lstrip("\ufeff")).strip():
                yield number, line
    finally:
        if not file.closed:
            text.detach()


def _is_unicode(line: str) -> bool:
    return line.encode(errors="ignore").decode() == line


@contextlib.contextmanager
def lines_of(path: str | Path) -> Iterator[list[tuple[int, str]]]:
    """A small file's `numbered_lines`. A ValueError within the block is given the file's name."""
    with opened(path) as file:
        try:
            yield list(numbered_lines(file))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
