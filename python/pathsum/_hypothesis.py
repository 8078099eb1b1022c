"""What a decoder finds."""

from functools import cached_property
from typing import Any

from . import _core
from ._spans import TokenSpan, WordSpan
from ._versions import check_version

_PICKLE_VERSION = 1
_FIELDS = (
    "text",
    "words",
    "tokens",
    "score",
    "acoustic_score",
    "lm_score",
    "lm_weight",
    "complete",
    "beam_tightened",
)


class Hypothesis:
    """One reading of an utterance. It is immutable."""

    __module__ = "pathsum"

    _found: _core.Hypothesis

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("a Hypothesis comes from Decoder.decode")

    @classmethod
    def _of(cls, found: _core.Hypothesis) -> "Hypothesis":
        made = cls.__new__(cls)
        made._found = found
        return made

    @property
    def text(self) -> str:
        """The words, with one space between them."""
        return self._found.text

    @cached_property
    def words(self) -> tuple[WordSpan, ...]:
        """Each word, and its frames."""
        return tuple(map(WordSpan._make, self._found.words()))

    @cached_property
    def tokens(self) -> tuple[TokenSpan, ...]:
        """Those of its best alignment, without blanks."""
        return tuple(map(TokenSpan._make, self._found.tokens()))

    @property
    def score(self) -> float:
        """`acoustic_score + lm_weight * lm_score + word_score * len(words)`.

        The terms for unknown words, hotwords and a lexicon's probabilities are added to that.
        """
        return self._found.score

    @property
    def acoustic_score(self) -> float:
        """Its best alignment's or, in the log semiring, the sum over them all."""
        return self._found.acoustic_score

    @property
    def lm_score(self) -> float:
        """The model's score of its words or tokens, or its path's score in the graph."""
        return self._found.lm_score

    @property
    def lm_weight(self) -> float:
        """The decoder's, or that of the last rescoring."""
        return self._found.lm_weight

    @property
    def complete(self) -> bool:
        """False if no path that the beam kept could end here."""
        return self._found.complete

    @property
    def beam_tightened(self) -> bool:
        """Whether the memory limit narrowed the search."""
        return self._found.beam_tightened

    def _fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in _FIELDS)

    def __eq__(self, other: object) -> bool:
        return (
            self._fields() == other._fields() if isinstance(other, Hypothesis) else NotImplemented
        )

    def __hash__(self) -> int:
        return hash((self.text, self.score))

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, "fields": self._fields()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("Hypothesis", state, _PICKLE_VERSION)
        self._found = _core.Hypothesis.make(*state["fields"])

    def __repr__(self) -> str:
        notes = ", incomplete" * (not self.complete) + ", beam tightened" * self.beam_tightened
        return f"<Hypothesis: {self.text!r}, score {self.score:.3f}{notes}>"


def hypotheses_of(found: list[_core.Hypothesis]) -> list[Hypothesis]:
    return [Hypothesis._of(each) for each in found]
