"""The options for reading and writing automata, as the core takes them."""

from typing import Any

from . import _core
from ._arguments import choice
from ._symbols import SymbolsLike, core_symbols

Table = SymbolsLike | None


def _number_of(operation: str, name: str, value: Any, *choices: str) -> int:
    """The choices are in the order of the core's enumerators."""
    return choices.index(choice(operation, name, value, *choices))


def _labels(operation: str, labels: str) -> int:
    return _number_of(operation, "labels", labels, "symbols", "columns", "shifted")


def read_options(
    operation: str, labels: str, acceptor: bool, input_symbols: Table, output_symbols: Table
) -> tuple[int, bool, _core.Symbols, _core.Symbols]:
    tables = core_symbols(input_symbols), core_symbols(output_symbols)
    return _labels(operation, labels), bool(acceptor), *tables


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
