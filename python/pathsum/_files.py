"""Opening the files that Python reads itself, which may be gzipped, zipped or pipes."""

import contextlib
import gzip
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, cast

from ._arguments import Path

UNPACKING_FAULTS = (
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
)
"""What reading a damaged gzip, zip or UTF-16 file raises."""

ZIP_FAULTS = (*UNPACKING_FAULTS, OSError, OverflowError, RuntimeError)
"""`zipfile` also seeks to wherever a header says, and asks for passwords."""

_CHUNK_BYTES = 1 << 20


@contextlib.contextmanager
def unzipped(path: Path) -> Iterator[IO[bytes]]:
    """A file's contents, gunzipped if need be. A pipe is copied first, so that it too can seek."""
    with contextlib.ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(open(path, "rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        is_gzipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if is_gzipped else file


def read_up_to(file: IO[bytes], count: int) -> bytearray:
    """As `file.read(count)`, but a size from a header allocates no more than the file has."""
    data = bytearray()
    while len(data) < count and (more := file.read(min(count - len(data), _CHUNK_BYTES))):
        data += more
    return data


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Stored or deflated, as NumPy and PyTorch write. `zipfile` unpacks others without bound."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(
            f"{member.filename!r:.80} is compressed by zip's method {member.compress_type}; zip it "
            "again with deflate, the usual one"
        )
    return archive.open(member)


def first_bytes(path: Path, count: int) -> bytes:
    """For telling a file's form. There are none if it cannot be read, which its reader reports."""
    if not os.path.isfile(path):  # looking into a pipe would consume it
        return b""
    try:
        with unzipped(path) as file:
            return file.read(count)
    except (OSError, *UNPACKING_FAULTS):
        return b""
