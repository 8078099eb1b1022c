"""The file that a corpus's results are added to as they come, and that a rerun resumes from.

It is JSON lines: a header with the format's version and the run's settings, and then a record for
each result. A record counts only if it is whole, and an id's last success is the one that holds.
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ._console import Console, counted
from ._disk_map import DiskMap
from ._job import Result
from ._listed import Listed
from ._output_file import naming

_VERSION = 1
_START = b'{"pathsum_journal": '
_SECONDS_BETWEEN_SYNCS = 10.0
_LONGEST_HEADER = 1 << 26

Settings = dict[str, Any]


class Kept(NamedTuple):
    row: str
    """The digest of the row that the result was for."""
    offset: int


def row_digest(utterance: Listed) -> str:
    """Of all that decides a result, and so not of the row's place in the manifest."""
    fields = json.dumps([utterance.path, *utterance.segment, utterance.text])
    return hashlib.sha256(fields.encode()).hexdigest()[:16]


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, ensure_ascii=False).encode(errors="surrogatepass") + b"\n"


def _parsed(line: bytes) -> tuple[str, Result]:
    record = json.loads(line)
    result = Result(record["id"], record["outputs"], record["counts"], record.get("error"))
    is_sound = all(isinstance(each, str) for each in (result.id, *result.outputs.values())) and all(
        isinstance(each, int) for each in result.counts.values()
    )
    if not is_sound:
        raise ValueError("not a result")
    return record["row"], result


class Journal:
    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self.name = file, name
        self.earlier = DiskMap[Kept]()
        """The successes of earlier runs, by id."""
        self.is_unused = False
        """Whether this run began it, and has added nothing."""
        self._end = 0
        self._synced = time.monotonic()

    def read_settings(self) -> Settings | None:
        """There are none if no run has begun."""
        self._file.seek(0)
        line = self._file.readline(_LONGEST_HEADER)
        if not line.endswith(b"\n") and _START.startswith(line[: len(_START)]):
            return None  # empty, or torn
        try:
            header = json.loads(line)
            version, settings = header["pathsum_journal"], header.get("settings")
        except (KeyError, RecursionError, TypeError, ValueError):
            version = settings = None
        if isinstance(version, int) and version > _VERSION:
            raise ValueError(
                f"{self.name} is a journal of version {version}, but this pathsum reads up to "
                f"{_VERSION}; upgrade it"
            )
        if not isinstance(settings, dict):
            raise ValueError(f"{self.name} is not a run's journal; move it, or give another -o")
        self._end = len(line)
        return settings

    def begin(self, settings: Settings) -> None:
        self._end, self.is_unused = 0, True
        self._cut()
        self._write(_line({"pathsum_journal": _VERSION, "settings": settings}))

    def recover(self, console: Console) -> None:
        """After `read_settings`, finds the results, and cuts off a last record that is torn."""
        damaged = 0
        for count, line in enumerate(self._file):
            if not line.endswith(b"\n"):
                break
            try:
                row, result = _parsed(line)
            except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
                damaged += 1
            else:
                if result.error is None:
                    self.earlier[result.id] = Kept(row, self._end)
            self._end += len(line)
            if count % 1000 == 0:
                console.progress(f"Reading {self.name}: {counted(count, 'result')}")
        self._cut()
        if damaged:
            console.note(f"Leaving out {counted(damaged, 'damaged record')} of {self.name}.")

    def add(self, results: list[tuple[Listed, Result]]) -> list[int]:
        """Returns their offsets."""
        offsets, data, self.is_unused = [], bytearray(), False
        for utterance, (id, outputs, counts, error) in results:
            offsets.append(self._end + len(data))
            record = {"id": id, "row": row_digest(utterance), "outputs": outputs, "counts": counts}
            data += _line(record if error is None else record | {"error": error})
        self._write(bytes(data))
        return offsets

    def result_at(self, offset: int) -> Result:
        self._file.seek(offset)
        return _parsed(self._file.readline())[1]

    def _cut(self) -> None:
        with naming(self.name):
            self._file.truncate(self._end)

    def _write(self, data: bytes) -> None:
        """Past the file's buffer, so that a kill loses nothing, and closing cannot fail again."""
        with naming(self.name):
            while data:
                count = os.pwrite(self._file.fileno(), data, self._end)
                self._end, data = self._end + count, data[count:]
            if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()


@contextlib.contextmanager
def locked_journal(path: str, console: Console) -> Iterator[Journal]:
    """The lock ends with the process, however that ends. A journal of nothing is removed."""
    import fcntl

    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                raise BlockingIOError
        except (BlockingIOError, FileNotFoundError):
            raise ValueError(f"{path} is in use by another run; wait, or give another -o") from None
        except OSError as error:
            console.warn(
                f"{path} cannot be locked ({error.strerror}), so start no second run on it"
            )
        journal = Journal(file, path)
        try:
            yield journal
        finally:
            if journal.is_unused or not os.fstat(file.fileno()).st_size:
                os.unlink(path)
