"""The table of labels' names."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeGuard

from . import _arguments, _core
from ._arguments import Path, core_path


def is_text(value: object) -> TypeGuard[str]:
    """Whether it is a str that the core can take, which one with a lone surrogate is not."""
    if not isinstance(value, str):
        return False
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True


class Symbols(Mapping[str, int]):
    """An immutable one-to-one mapping of symbols to ids, in the order of the ids.

    Args:
        symbols: A mapping of symbols to ids from 0, or the symbols alone, to be numbered from 0.
    """

    __module__ = "pathsum"

    def __init__(self, symbols: Mapping[str, int] | Iterable[str] = ()) -> None:
        if isinstance(symbols, Mapping):
            entries = [(symbol, _arguments.integer("an id", id)) for symbol, id in symbols.items()]
        elif isinstance(symbols, (set, frozenset)) or not isinstance(symbols, Iterable):
            raise TypeError(
                f"Symbols: symbols is a {type(symbols).__name__}, but must list the symbols in "
                "order, or map them to their ids; for a file, use Symbols.read"
            )
        else:
            entries = [(symbol, id) for id, symbol in enumerate(symbols)]
        for symbol, id in entries:
            if not isinstance(symbol, str):
                raise TypeError(f"Symbols: symbol {id} is {symbol!r}, but must be a str")
            if not 0 <= id < 2**31:
                raise ValueError(f"Symbols: {symbol!r} has id {id}, but ids are 0 to 2**31 - 1")
            symbol.encode()  # a lone surrogate raises its own clear error
        self._table = _core.Symbols(entries)

    @classmethod
    def _of(cls, table: _core.Symbols) -> "Symbols":
        symbols = cls.__new__(cls)
        symbols._table = table
        return symbols

    @classmethod
    def read(cls, path: Path, *, memory_limit: float | None = None) -> "Symbols":
        """Reads an OpenFst table: binary, or text with a symbol and its id on each line."""
        resources = _arguments.host_resources(memory_limit)
        return cls._of(_core.read_symbols(core_path("Symbols.read", path), resources))

    def write(self, path: Path) -> None:
        """Writes OpenFst's text form, which cannot hold a symbol with a space."""
        _core.write_symbols(
            self._table, core_path("Symbols.write", path), _arguments.host_resources()
        )

    def symbol(self, id: int) -> str:
        """The symbol with this id. Raises KeyError if there is none."""
        id = _arguments.integer("id", id)
        symbol = self._table.symbol(id) if 0 <= id < 2**31 else None
        if symbol is None:
            raise KeyError(id)
        return symbol

    def __getitem__(self, symbol: str) -> int:
        id = self._table.id(symbol) if is_text(symbol) else None
        if id is None:
            raise KeyError(symbol)
        return id

    def __iter__(self) -> Iterator[str]:
        return (symbol for symbol, _ in self._table.entries())

    def __len__(self) -> int:
        return len(self._table)

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbols, (dict(self._table.entries()),)

    def __repr__(self) -> str:
        return f"Symbols({dict(self)})" if len(self) <= 8 else f"<Symbols: {len(self)} symbols>"


SymbolsLike = Symbols | Mapping[str, int] | Iterable[str] | Path
"""A table, or the path of its file."""


def core_symbols(symbols: SymbolsLike | None) -> _core.Symbols:
    """An empty table stands for None."""
    if isinstance(symbols, (str, bytes, os.PathLike)):
        return Symbols.read(symbols)._table
    if isinstance(symbols, Symbols):
        return symbols._table
    return Symbols(() if symbols is None else symbols)._table
