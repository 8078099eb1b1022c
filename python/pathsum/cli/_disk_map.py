"""A dictionary in a temporary file, so that memory does not grow with a corpus."""

import pickle
import weakref
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_ROWS_AT_ONCE = 256


class DiskMap(Generic[Value]):
    """SQLite holds a few megabytes, and unlinks the file at once, so a crash leaves nothing."""

    def __init__(self) -> None:
        import sqlite3  # which some builds of Python lack, and only a corpus needs

        self._fault = sqlite3.DatabaseError
        database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, database.close)
        self._cursor = database.cursor()
        self._run("PRAGMA journal_mode = OFF")
        self._run("CREATE TABLE map (key BLOB UNIQUE, value BLOB)")
        self._run("BEGIN")
        self._count = 0

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._cursor.execute(statement, values).fetchall()
        except self._fault as error:
            raise OSError(
                f"a temporary file cannot be written ({error}); make room, or set TMPDIR"
            ) from None

    def __len__(self) -> int:
        return self._count

    def get(self, key: str) -> Value | None:
        if not self._count:
            return None
        found = self._run("SELECT value FROM map WHERE key = ?", _bytes(key))
        return pickle.loads(found[0][0]) if found else None

    def add(self, key: str | None, value: Value) -> Value | None:
        """If the key has a value already, that stays, and is returned. None matches no key."""
        statement = "INSERT OR IGNORE INTO map VALUES (?, ?)"
        self._run(statement, None if key is None else _bytes(key), pickle.dumps(value))
        if self._cursor.rowcount:
            self._count += 1
            return None
        assert key is not None
        return self.get(key)

    def __setitem__(self, key: str, value: Value) -> None:
        if self.add(key, value) is not None:
            self._run("UPDATE map SET value = ? WHERE key = ?", pickle.dumps(value), _bytes(key))

    def values(self) -> Iterator[Value]:
        """In the order in which they were added."""
        for first in range(1, self._count + 1, _ROWS_AT_ONCE):
            statement = "SELECT value FROM map WHERE rowid >= ? ORDER BY rowid LIMIT ?"
            for (value,) in self._run(statement, first, _ROWS_AT_ONCE):
                yield pickle.loads(value)


def _bytes(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
