"""What the columns of a model's scores stand for."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

from . import _arguments, _core
from ._arguments import Path, core_path, host_resources
from ._errors import PathsumWarning
from ._token_list import TokenList, in_order
from ._versions import check_version

_PICKLE_VERSION = 1


def checked_text(operation: str, name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{operation}: {name} is {value!r}, but must be a str")
    value.encode()  # a lone surrogate raises its own clear error
    return str(value)


def _checked_options(operation: str, blank: Any, separator: Any) -> tuple[int | None, str | None]:
    return (
        None if blank is None else _arguments.integer("blank", blank),
        None if separator is None else checked_text(operation, "separator", separator),
    )


def _core_tokens(found: TokenList) -> _core.Tokens:
    symbols = [checked_text("Tokens", f"token {id}", each) for id, each in enumerate(found.symbols)]
    return _core.Tokens.make(
        symbols, found.blank, found.separator, found.specials, found.scores, host_resources()
    )


class Tokens(Sequence[str]):
    """An immutable list of symbols, one for each column of a model's scores.

    `tokens[id]` is a symbol, and `tokens.index(symbol)` its id.

    Args:
        symbols: The symbols in order, a str of characters, or a mapping of symbols to ids.
        blank: The blank's index; a negative one counts from the end. If the list names no blank,
            -1 appends one, as does the list's length. None finds the blank by its name.
        separator: The symbol between words, or "" for none. None finds it by its name.
    """

    __module__ = "pathsum"

    def __init__(
        self,
        symbols: Iterable[str] | Mapping[str, int],
        *,
        blank: int | None = 0,
        separator: str | None = None,
    ) -> None:
        if isinstance(symbols, Mapping):
            symbols = in_order(symbols, "Tokens")
        elif isinstance(symbols, (set, frozenset)) or not isinstance(symbols, Iterable):
            raise TypeError(
                f"Tokens: symbols is a {type(symbols).__name__}, but must list the symbols in "
                "order; for a file, use Tokens.read"
            )
        elif isinstance(symbols, str) and re.search(r"\.(txt|json|lst|model|vocab)$", symbols):
            raise ValueError(
                f"Tokens: {symbols!r} would be a list of characters; for a file, use Tokens.read"
            )
        options = _checked_options("Tokens", blank, separator)
        self._adopt(_core_tokens(TokenList(list(symbols), *options)))

    def _adopt(self, tokens: _core.Tokens) -> None:
        self._tokens = tokens
        self._ids = dict(tokens.symbols.entries())
        self._symbols = list(self._ids)

    @classmethod
    def _of(cls, tokens: _core.Tokens) -> "Tokens":
        made = cls.__new__(cls)
        made._adopt(tokens)
        return made

    @classmethod
    def read(
        cls, path: Path, *, blank: int | None = None, separator: str | None = None
    ) -> "Tokens":
        """Reads a token list, whose contents tell its form.

        It may be symbols with their ids (`tokens.txt`), a symbol on each line, one line of
        characters, SentencePiece's .vocab or .model, a JSON list or mapping, or the folder of a
        Hugging Face model. `blank` and `separator` are as in the constructor.
        """
        from ._token_json import read_json_tokens  # slow to import

        encoded = core_path("Tokens.read", path)
        name = os.fsdecode(encoded)
        blank, separator = _checked_options("Tokens.read", blank, separator)
        tokens = cls.__new__(cls)
        found = read_json_tokens(name, blank, separator)
        if found is None:
            tokens._adopt(_core.Tokens.read(encoded, blank, separator, host_resources()))
            return tokens
        try:
            tokens._adopt(_core_tokens(found))
        except (TypeError, ValueError) as error:
            cause = str(error).removeprefix("Tokens: ")
            raise ValueError(f"Tokens.read: {name}: {cause}") from None
        return tokens

    @property
    def symbols(self) -> list[str]:
        """A new list."""
        return self._symbols.copy()

    @property
    def blank(self) -> int:
        """Its index, from 0."""
        return self._tokens.blank

    @property
    def separator(self) -> str | None:
        """The symbol between words. Word pieces and phones usually have none."""
        id = self._tokens.separator
        return None if id is None else self._symbols[id]

    @property
    def specials(self) -> list[str]:
        """The symbols that `text` leaves out, the blank among them."""
        return [symbol for id, symbol in enumerate(self) if self._tokens.is_special(id)]

    def text(self, ids: Iterable[int]) -> str:
        """The words that the ids spell, with one space between them. Repeats are kept."""
        given = ids.tolist() if hasattr(ids, "tolist") else ids
        if not isinstance(given, Iterable):
            raise TypeError(f"Tokens.text: ids is {given!r}, but must be a list of ids")
        numbers = [_arguments.integer("an id", id) for id in given]
        for position, id in enumerate(numbers):
            if not 0 <= id < len(self):
                raise ValueError(
                    f"Tokens.text: position {position} has {id}, but the ids are 0 to "
                    f"{len(self) - 1}"
                )
        return self._tokens.text(numbers)

    def spell(self, text: str) -> list[int]:
        """The ids of the text's words, with the separator between them.

        Word pieces are chosen as SentencePiece would. A letter that the tokens have only in the
        other case takes that case. Raises ValueError if a word cannot be spelled.
        """
        return self._tokens.spell(checked_text("Tokens.spell", "text", text), host_resources())

    def check_classes(self, classes: int) -> None:
        """Raises ValueError, with the likely cause, unless there are so many tokens."""
        self._tokens.check_classes(_arguments.integer("classes", classes))

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """The id of a symbol."""
        if value in self and self._ids[value] in range(len(self))[start:stop]:
            return self._ids[value]
        raise ValueError(f"{value!r} is not among the tokens")

    @overload
    def __getitem__(self, id: int) -> str: ...
    @overload
    def __getitem__(self, id: slice) -> list[str]: ...
    def __getitem__(self, id: int | slice) -> str | list[str]:
        if isinstance(id, str):
            raise TypeError(f"Tokens: an index must be an id; for that of {id!r}, use index()")
        return self._symbols[id]

    def __contains__(self, symbol: object) -> bool:
        return isinstance(symbol, str) and symbol in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __len__(self) -> int:
        return len(self._symbols)

    def __eq__(self, other: object) -> bool:
        return self._tokens.equals(other._tokens) if isinstance(other, Tokens) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _PICKLE_VERSION,
            "symbols": self.symbols,
            "blank": self.blank,
            "separator": self.separator or "",
            "specials": self.specials,
            "scores": self._tokens.piece_scores,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("Tokens", state, _PICKLE_VERSION)
        # Any doubt about the blank was raised when the tokens were made.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PathsumWarning)
            self._adopt(_core_tokens(TokenList(*(state[name] for name in TokenList._fields))))

    def __repr__(self) -> str:
        separator = "" if self.separator is None else f", separator {self.separator!r}"
        return f"<Tokens: {len(self)} symbols, blank {self.blank} {self[self.blank]!r}{separator}>"


def checked_tokens(operation: str, tokens: Any) -> _core.Tokens:
    if not isinstance(tokens, Tokens):
        raise TypeError(
            f"{operation}: tokens is a {type(tokens).__name__}, but must be a Tokens; make one "
            "with Tokens(symbols) or Tokens.read(path)"
        )
    return tokens._tokens
