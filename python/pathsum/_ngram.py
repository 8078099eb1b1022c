"""The n-gram language model."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _core
from ._arguments import Path, core_path, host_resources
from ._fsa import Fsa
from ._lexicon import Lexicon
from ._symbols import SymbolsLike, core_symbols, is_text
from ._tokens import Tokens

Sentence = str | Iterable[str]


def _checked_order(operation: str, order: Any) -> int:
    number = _arguments.integer("order", order)
    if abs(number) >= 2**31:
        raise ValueError(f"{operation}: order is {number}, which is out of range")
    return number


def _check_sentences(operation: str, sentences: Any) -> None:
    if isinstance(sentences, (str, bytes)) or not isinstance(sentences, Iterable):
        raise TypeError(
            f"{operation}: sentences is a {type(sentences).__name__}, but must be an iterable of "
            "sentences, such as a list or an open text file"
        )


class NgramLm:
    """An immutable back-off n-gram language model of any order, made by `read` or `estimate`.

    A sentence is a list of words, or a str that spaces, tabs and line ends divide into words. In a
    list, the word " " means `<space>`, so `list(text)` is a sentence of characters. `<s>` at the
    start and `</s>` at the end are implied, and count once if they are given.
    """

    __module__ = "pathsum"

    _lm: _core.NgramLm

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("make an NgramLm with NgramLm.read(path) or NgramLm.estimate(...)")

    @classmethod
    def _of(cls, lm: _core.NgramLm) -> "NgramLm":
        made = cls.__new__(cls)
        made._lm = lm
        return made

    @classmethod
    def read(
        cls, path: Path, *, order: int | None = None, memory_limit: float | None = None
    ) -> "NgramLm":
        """Reads an ARPA file, gzipped or not. N-grams longer than `order` are left out."""
        order = None if order is None else _checked_order("NgramLm.read", order)
        path = core_path("NgramLm.read", path)
        return cls._of(_core.NgramLm.read(path, order, host_resources(memory_limit)))

    @classmethod
    def estimate(
        cls, sentences: Iterable[Sentence], order: int, *, memory_limit: float | None = None
    ) -> "NgramLm":
        """Estimates a model with interpolated modified Kneser-Ney smoothing, and no pruning.

        Where the text is too small or too regular to give an order's discounts, they are 0.5, 1
        and 1.5. The model always has `<unk>`. `sentences` is read once, so it may be a generator.
        """
        _check_sentences("NgramLm.estimate", sentences)
        order = _checked_order("NgramLm.estimate", order)
        return cls._of(_core.NgramLm.estimate(sentences, order, host_resources(memory_limit)))

    def write(self, path: Path, *, memory_limit: float | None = None) -> None:
        """Writes an ARPA file, gzipped if the path ends in .gz."""
        self._lm.write(core_path("NgramLm.write", path), host_resources(memory_limit))

    @property
    def order(self) -> int:
        """The length of its longest n-grams."""
        return self._lm.order

    @property
    def counts(self) -> tuple[int, ...]:
        """How many n-grams there are of each length, from 1."""
        return tuple(self._lm.counts())

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The 1-grams in order, with whichever of `<s>`, `</s>` and `<unk>` the model has."""
        return tuple(self._lm.words())

    def __contains__(self, word: object) -> bool:
        return is_text(word) and self._lm.contains(word)

    def score(self, words: Sentence) -> float:
        """The natural log of a sentence's probability, with its start and end.

        An unknown word scores as `<unk>`. If the model has no `<unk>`, the result is -inf.
        """
        return self._lm.score(words)

    def score_many(
        self, sentences: Iterable[Sentence], *, threads: int | None = None
    ) -> NDArray[np.float64]:
        """The `score` of each sentence, in parallel."""
        _check_sentences("NgramLm.score_many", sentences)
        return self._lm.score_many(sentences, host_resources(threads=threads))

    def to_fsa(
        self,
        symbols: SymbolsLike | Tokens | Lexicon | None = None,
        *,
        backoff: Literal["epsilon", "exact"] = "epsilon",
        memory_limit: float | None = None,
    ) -> Fsa:
        """The model as an acceptor of sentences, without their markers.

        Args:
            symbols: The labels: a `Symbols` or its path, a mapping, a list, a `Tokens` less its
                blank, or a `Lexicon`'s words. By default, `words[i]` has label `i + 1`. Words that
                the symbols lack are dropped with a warning, or an error if they are most. Symbols
                that the model lacks get no arcs.
            backoff: "epsilon" backs off by epsilon arcs, which is compact, but gives a sentence
                several paths. "exact" gives it one, whose score is `score`, by an arc for every
                word from every history.
        """
        _arguments.choice("NgramLm.to_fsa", "backoff", backoff, "epsilon", "exact")
        separator = " "
        if isinstance(symbols, Tokens):
            blank, separator = symbols.blank, symbols.separator or " "
            table = core_symbols({name: id for id, name in enumerate(symbols) if id != blank})
        else:
            table = core_symbols(symbols.words if isinstance(symbols, Lexicon) else symbols)
        if symbols is not None and len(table) == 0:
            raise ValueError("NgramLm.to_fsa: symbols is empty; give None for the model's own")
        resources = host_resources(memory_limit)
        fsa = Fsa._of(self._lm.to_fsa(table, backoff == "exact", separator, resources))
        return fsa.with_symbols(symbols) if isinstance(symbols, Tokens) else fsa

    def __getstate__(self) -> bytes:
        return self._lm.to_bytes(host_resources(math.inf))

    def __setstate__(self, state: bytes) -> None:
        self._lm = _core.ngram_lm_from_bytes(state, host_resources(math.inf))

    def __repr__(self) -> str:
        counts = self.counts
        return f"<NgramLm: order {self.order}, {counts[0]} words, {sum(counts)} n-grams>"
