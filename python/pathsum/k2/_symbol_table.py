"""k2's table of symbols."""

import re
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .._arguments import Path
from .._symbols import Symbols

Symbol = TypeVar("Symbol")


@dataclass(repr=False)
class SymbolTable(Generic[Symbol]):
    """Symbols and their ids, looked up in either direction. Id 0 is `eps`, unless it is given.

    The fields are the ones that k2's pickles have.
    """

    __module__ = "pathsum.k2"

    _id2sym: dict[int, Symbol] = field(default_factory=dict)
    _sym2id: dict[Symbol, int] = field(default_factory=dict)
    _next_available_id: int = field(default=1, compare=False)
    eps: Symbol = field(default="<eps>", compare=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if {symbol: id for id, symbol in self._id2sym.items()} != self._sym2id:
            raise ValueError("k2.SymbolTable: the two mappings are not each other's inverse")
        self._complete()

    def _complete(self) -> None:
        if 0 not in self._id2sym and self.eps not in self._sym2id:
            self._id2sym[0], self._sym2id[self.eps] = self.eps, 0
        self.eps = self._id2sym.get(0, self.eps)
        self._next_available_id = max(self._id2sym) + 1

    @staticmethod
    def _of(symbols: dict[int, Any]) -> "SymbolTable[Any]":
        table: SymbolTable[Any] = SymbolTable()
        table._id2sym, table._sym2id = symbols, dict(zip(symbols.values(), symbols, strict=True))
        table._complete()
        return table

    @staticmethod
    def from_str(s: str) -> "SymbolTable[str]":
        """Reads a symbol and its id from each line."""
        symbols: dict[int, str] = {}
        seen = set()
        for number, line in enumerate(re.split(r"\r\n?|\n", s.removeprefix("\ufeff")), 1):
            if not (fields := line.split()):
                continue
            try:
                symbol, digits = fields
                id = int(digits)
            except ValueError:
                raise ValueError(
                    f"k2.SymbolTable: line {number} is {line[:80]!r}, not a symbol and its id"
                ) from None
            if id in symbols or symbol in seen:
                raise ValueError(f"k2.SymbolTable: line {number} repeats {symbol!r} or id {id}")
            symbols[id] = symbol
            seen.add(symbol)
        return SymbolTable._of(symbols)

    @staticmethod
    def from_file(filename: Path) -> "SymbolTable[str]":
        """As `pathsum.Symbols.read`."""
        entries = Symbols.read(filename)._table.entries()
        return SymbolTable._of({id: symbol for symbol, id in entries})

    def to_str(self) -> str:
        """A symbol and its id on each line, in the order of the ids."""
        return "".join([f"{symbol} {id}\n" for id, symbol in sorted(self._id2sym.items())])

    def to_file(self, filename: Path) -> None:
        """Writes a symbol and its id on each line, whole or not at all."""
        Symbols({str(symbol): id for symbol, id in self._sym2id.items()}).write(filename)

    def add(self, symbol: Symbol, index: int | None = None) -> int:
        """Gives the symbol's id. A new symbol gets `index`, or else one above the highest."""
        if symbol in self._sym2id:
            return self._sym2id[symbol]
        id = self._next_available_id if index is None else index
        if id in self._id2sym:
            raise ValueError(f"k2.SymbolTable: {symbol!r} cannot have id {id}; {self[id]!r} has it")
        self._id2sym[id], self._sym2id[symbol] = symbol, id
        self._next_available_id = max(self._next_available_id, id + 1)
        return id

    def get(self, k: Any) -> Any:
        """The symbol for an int, and otherwise the id. Raises KeyError if there is none."""
        return self._id2sym[k] if isinstance(k, int) else self._sym2id[k]

    __getitem__ = get

    def merge(self, other: "SymbolTable[Symbol]") -> "SymbolTable[Symbol]":
        """A table with the entries of both, which must not disagree."""
        for id, symbol in other._id2sym.items():
            if self._id2sym.get(id, symbol) != symbol or self._sym2id.get(symbol, id) != id:
                raise ValueError(f"k2.SymbolTable: the tables disagree on {symbol!r} or id {id}")
        return SymbolTable._of(self._id2sym | other._id2sym)

    def __contains__(self, item: Any) -> bool:
        return item in (self._id2sym if isinstance(item, int) else self._sym2id)

    def __len__(self) -> int:
        return len(self._id2sym)

    @property
    def ids(self) -> list[int]:
        """All of them, sorted."""
        return sorted(self._id2sym)

    @property
    def symbols(self) -> list[Symbol]:
        """All of them, sorted."""
        return sorted(self._sym2id)  # type: ignore[type-var]
