"""Text files that are written whole or not at all, as the library's are."""

import contextlib
import gzip
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from ._console import UsageError


def content_suffix(path: str | Path) -> str:
    """In lower case, and without any .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def refuse_overwriting(output: str | None, inputs: Iterable[str | Path | None]) -> None:
    if output is None or not os.path.isfile(output):
        return
    for path in inputs:
        if path is not None and os.path.isfile(path) and os.path.samefile(path, output):
            raise UsageError(f"{output} is an input too; write to another file")


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    if path.startswith("/dev/fd/") or path == "/dev/stdout" or _is_special(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".pathsum-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = path
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _is_special(path: str) -> bool:
    """A pipe or a device, which must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def text_output(path: str | None) -> Iterator[IO[str]]:
    """UTF-8, and gzipped if the path ends in .gz. None and "-" are standard output."""
    if path is None or path == "-":
        yield sys.stdout
        return
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_replacing(path))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))  # type: ignore[arg-type]
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="\n")  # type: ignore[type-var]
        stack.callback(text.detach)
        yield text
