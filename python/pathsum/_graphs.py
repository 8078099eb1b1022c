"""Decoding graphs, each in one call."""

from typing import Any

from . import _core
from ._arguments import host_resources
from ._fsa import Fsa
from ._lexicon import Lexicon
from ._ngram import NgramLm
from ._tokens import Tokens


def _parts(
    operation: str, lexicon: Any, lm: Any
) -> tuple[_core.Lexicon | _core.Tokens, _core.NgramLm | _core.Fsa]:
    if not isinstance(lexicon, (Lexicon, Tokens)):
        raise TypeError(
            f"{operation}: lexicon is a {type(lexicon).__name__}, but must be a Lexicon or a Tokens"
        )
    if not isinstance(lm, (NgramLm, Fsa)):
        raise TypeError(
            f"{operation}: lm is a {type(lm).__name__}, but must be an NgramLm or an Fsa"
        )
    return (
        lexicon._lexicon if isinstance(lexicon, Lexicon) else lexicon._tokens,
        lm._lm if isinstance(lm, NgramLm) else lm._current(),
    )


def build_l(lexicon: Lexicon, *, memory_limit: float | None = None) -> Fsa:
    """The transducer from the tokens of any sequence of words to their ids in `lexicon.words`.

    If the tokens have a separator, one or more stand between words, and any number at either end.
    Each word is output on its first token, with the log of its pronunciation's probability.
    """
    if not isinstance(lexicon, Lexicon):
        raise TypeError(f"build_l: lexicon is a {type(lexicon).__name__}, but must be a Lexicon")
    return Fsa._of(_core.build_l(lexicon._lexicon, host_resources(memory_limit)))


def build_lg(
    lexicon: Lexicon | Tokens, lm: NgramLm | Fsa, *, memory_limit: float | None = None
) -> Fsa:
    """`build_l` composed with a language model, in which words share prefixes and endings.

    The model's words that the lexicon lacks, or the tokens cannot spell, are dropped with a
    warning, or an error if they are most. The result's output symbols name its word ids.

    Args:
        lexicon: Or tokens, in which to spell the model's words.
        lm: An n-gram model, whose back-off becomes epsilon arcs, or any automaton over words. That
            names them by its symbols or, if it has none, by their ids in `lexicon.words`.
    """
    return Fsa._of(_core.build_lg(*_parts("build_lg", lexicon, lm), host_resources(memory_limit)))


def build_hlg(
    lexicon: Lexicon | Tokens, lm: NgramLm | Fsa, *, memory_limit: float | None = None
) -> Fsa:
    """`build_lg` behind the standard CTC topology: it reads a column for each frame."""
    return Fsa._of(_core.build_hlg(*_parts("build_hlg", lexicon, lm), host_resources(memory_limit)))
