"""What forced alignment finds."""

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._spans import LineSpan, TokenSpan, WordSpan
from ._versions import check_version

_PICKLE_VERSION = 1
_FIELDS = ("path", "score", "tokens", "durations", "words", "lines")


class Alignment:
    """The best path that spells one transcript. It is on the host, wherever the scores were."""

    __module__ = "pathsum"

    _found: _core.Alignment

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("an Alignment comes from align or Aligner.align")

    @classmethod
    def _of(cls, found: _core.Alignment) -> "Alignment":
        made = cls.__new__(cls)
        made._found = found
        return made

    @cached_property
    def path(self) -> NDArray[np.int64]:
        """A class for each frame."""
        return self._found.path()

    @cached_property
    def score(self) -> float:
        """The sum of the path's frame scores, less any priors.

        An `Aligner` adds the terms for wildcards and for a lexicon's probabilities.
        """
        return self._found.score

    @cached_property
    def tokens(self) -> tuple[TokenSpan, ...]:
        """The path's runs, without blanks. Priors play no part in their confidences."""
        return tuple(map(TokenSpan._make, self._found.tokens()))

    @cached_property
    def durations(self) -> NDArray[np.int64]:
        """Frames for each of `tokens`, which add up to them all.

        Two tokens share the blanks between them equally, the earlier taking an odd one. Blanks at
        either end go to the token there.
        """
        return self._found.durations()

    @cached_property
    def words(self) -> tuple[WordSpan, ...]:
        """From an `Aligner`: the text's words as they were written."""
        return tuple(map(WordSpan._make, self._found.words()))

    @cached_property
    def lines(self) -> tuple[LineSpan, ...]:
        """From an `Aligner`: the text's lines that have words."""
        words = iter(self.words)
        return tuple(
            LineSpan(*row[:-1], tuple(itertools.islice(words, row[-1])))
            for row in self._found.lines()
        )

    def _fields(self) -> list[Any]:
        values = (getattr(self, name) for name in _FIELDS)
        return [each.tolist() if isinstance(each, np.ndarray) else each for each in values]

    def __eq__(self, other: object) -> bool:
        return self._fields() == other._fields() if isinstance(other, Alignment) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.score, self.tokens))

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _PICKLE_VERSION,
            "fields": dict(zip(_FIELDS, self._fields(), strict=True)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("Alignment", state, _PICKLE_VERSION)
        for name, value in state["fields"].items():
            setattr(self, name, np.array(value, np.int64) if isinstance(value, list) else value)

    def __repr__(self) -> str:
        parts = f"{len(self.words)} words" if self.words else f"{len(self.durations)} tokens"
        return f"<Alignment: {parts} in {len(self.path)} frames, score {self.score:.3f}>"


class PaddedAlignment(NamedTuple):
    """A batch's alignments as arrays of a fixed shape, as JAX's and TensorFlow's `align` give."""

    path: Any
    """`[batch, time]`: a class for each frame, and -1 past an utterance's length."""
    durations: Any
    """`[batch, labels]`: frames for each token, and 0 past a target's length."""
    score: Any
    """`[batch]`: the sum of each path's frame scores, less any priors."""


PaddedAlignment.__module__ = "pathsum"
