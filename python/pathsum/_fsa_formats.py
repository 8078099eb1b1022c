"""The options for reading and writing automata, as the core takes them."""

import os
from typing import Any

from . import _core
from ._arguments import choice
from ._files import Path
from ._symbols import Symbols, SymbolsLike, core_symbols

Table = SymbolsLike | Path | None
"""A table, or the path of its file."""


def _number_of(operation: str, name: str, value: Any, *choices: str) -> int:
    """The choices are in the order of the core's enumerators."""
    return choices.index(choice(operation, name, value, *choices))


def _labels(operation: str, labels: str) -> int:
    return _number_of(operation, "labels", labels, "symbols", "columns", "shifted")


def _table(table: Table) -> _core.Symbols:
    return core_symbols(
        Symbols.read(table) if isinstance(table, (str, bytes, os.PathLike)) else table
    )


def read_options(
    operation: str, labels: str, acceptor: bool, input_symbols: Table, output_symbols: Table
) -> tuple[int, bool, _core.Symbols, _core.Symbols]:
    return _labels(operation, labels), bool(acceptor), _table(input_symbols), _table(output_symbols)


def write_options(
    operation: str, labels: str, format: str | None, arc_type: str, acceptor: bool, symbolic: bool
) -> tuple[int, int, int, bool, bool]:
    formats = "fsa", "vector", "const", "text"
    return (
        _labels(operation, labels),
        0 if format is None else 1 + _number_of(operation, "format", format, *formats),
        _number_of(operation, "arc_type", arc_type, "standard", "log"),
        bool(acceptor),
        bool(symbolic),
    )
