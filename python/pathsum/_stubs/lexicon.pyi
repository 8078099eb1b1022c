from collections.abc import Sequence

from .common import _Resources
from .fsa import Symbols

class Tokens:
    symbols: Symbols
    blank: int
    separator: int | None
    piece_scores: list[float]
    @staticmethod
    def make(
        symbols: Sequence[str],
        blank: int | None,
        separator: str | None,
        specials: Sequence[str],
        piece_scores: Sequence[float],
        resources: _Resources,
        /,
    ) -> Tokens: ...
    @staticmethod
    def read(
        path: bytes, blank: int | None, separator: str | None, resources: _Resources, /
    ) -> Tokens: ...
    def is_special(self, id: int, /) -> bool: ...
    def text(self, ids: Sequence[int], /) -> str: ...
    def spell(self, text: str, resources: _Resources, /) -> list[int]: ...
    def check_classes(self, classes: int, /) -> None: ...
    def equals(self, other: Tokens, /) -> bool: ...

class Lexicon:
    words: Symbols
    num_pronunciations: int
    @staticmethod
    def make(
        entries: Sequence[tuple[str, Sequence[int], float]],
        tokens: Tokens,
        resources: _Resources,
        /,
    ) -> Lexicon: ...
    @staticmethod
    def read(path: bytes, tokens: Tokens, resources: _Resources, /) -> Lexicon: ...
    @staticmethod
    def spell(words: Sequence[str], tokens: Tokens, resources: _Resources, /) -> Lexicon: ...
    def pronunciations(self, word: int, /) -> list[tuple[list[int], float]]: ...
