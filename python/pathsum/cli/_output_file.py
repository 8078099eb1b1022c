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
from typing import IO, Any

from ._console import UsageError


def content_suffix(path: str | Path) -> str:
    """In lower case, and without any .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


class FileSet:
    """Existing files, each known under any of its names."""

    def __init__(self, paths: Iterable[str | Path | None]) -> None:
        self._identities: set[tuple[int, int] | None] = set()
        for path in filter(None, paths):
            self.add(path)

    def add(self, path: str | Path) -> None:
        """A folder, such as a model's, stands for the files in it, and "-" for standard input."""
        with contextlib.suppress(OSError):
            files = Path(path).iterdir() if os.path.isdir(path) else [path]
            self._identities.update(_identity("/dev/stdin" if f == "-" else f) for f in files)

    def __contains__(self, path: str | Path) -> bool:
        return (identity := _identity(path)) is not None and identity in self._identities

    def refuse_as_output(self, output: str) -> None:
        if output in self:
            raise UsageError(f"{output} is an input too; write to another file")


def _identity(path: str | Path) -> tuple[int, int] | None:
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino


def refuse_overwriting(output: str | None, inputs: Iterable[str | Path | None]) -> None:
    if output is not None and os.path.isfile(output):
        FileSet(inputs).refuse_as_output(output)


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    """Gives the name to an error that has none, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None:
            error.filename = path
        raise


class _Draft(io.FileIO):
    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(str(path), mode)

    def write(self, data: Any, /) -> int:
        with naming(str(self.name)):
            return super().write(data)


@contextlib.contextmanager
def _replacing(path: str, keeps_draft: bool) -> Iterator[IO[bytes]]:
    if is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".pathsum-{secrets.token_hex(8)}.tmp")
    if keeps_draft:
        draft = kept_draft(path)
    try:
        with io.BufferedWriter(_Draft(draft, "w" if keeps_draft else "x")) as file:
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
        if not keeps_draft:
            with contextlib.suppress(OSError):
                draft.unlink()


def kept_draft(path: str) -> Path:
    return Path(f"{os.path.realpath(path)}.partial")


def is_stream(path: str) -> bool:
    """Standard output, a pipe or a device, which must not be replaced."""
    if path in ("-", "/dev/stdout") or path.startswith("/dev/fd/"):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def text_output(path: str | None, *, keeps_draft: bool = False) -> Iterator[IO[str]]:
    """UTF-8, and gzipped if the path ends in .gz. None and "-" are standard output.

    With `keeps_draft`, it grows as PATH.partial, which stays if the block fails.
    """
    if path is None or path == "-":
        yield sys.stdout
        return
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_replacing(path, keeps_draft))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))  # type: ignore[arg-type]
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="\n")  # type: ignore[type-var]
        stack.callback(text.detach)
        yield text
