"""A list of tokens, as it is given or read, before the core takes it."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class TokenList(NamedTuple):
    """The arguments of the core's `Tokens`."""

    symbols: Sequence[str]
    blank: int | None
    separator: str | None
    specials: Sequence[str] = ()
    scores: Sequence[float] = ()


def in_order(ids: Mapping[Any, Any], place: str) -> list[str]:
    """The symbols of a mapping whose ids are columns."""
    for symbol, id in ids.items():
        if not isinstance(id, numbers.Integral) or isinstance(id, bool) or id < 0:
            raise ValueError(f"{place}: {symbol!r} has {id!r:.60}, but needs an id from 0")
    symbols = sorted(ids, key=ids.__getitem__)
    for column, symbol in enumerate(symbols):
        if ids[symbol] < column:
            raise ValueError(
                f"{place}: id {ids[symbol]} is both {symbols[column - 1]!r} and {symbol!r}"
            )
        if ids[symbol] > column:
            raise ValueError(
                f"{place}: {symbol!r} has id {ids[symbol]}, but no token has id {column}; ids are "
                "columns, so they leave no gaps"
            )
    return symbols
