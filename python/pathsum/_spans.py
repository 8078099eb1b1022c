"""Where tokens, words and lines lie in an utterance, as aligning and decoding give them."""

from typing import NamedTuple


class TokenSpan(NamedTuple):
    """Where a token lies. Frames count from 0."""

    token: int
    """Its column."""
    start: int
    """Its first frame."""
    end: int
    """The frame after its last."""
    confidence: float
    """exp of the mean log-probability of its frames."""


class WordSpan(NamedTuple):
    """Where a word lies. Frames count from 0."""

    word: str
    """As it is written."""
    start: int
    """Its first frame."""
    end: int
    """The frame after its last."""
    confidence: float
    """exp of the mean log-probability of its frames that are not blank."""


class LineSpan(NamedTuple):
    """A line of a transcript, from its first word's start to its last word's end."""

    text: str
    """As it is written."""
    start: int
    """Its first frame."""
    end: int
    """The frame after its last."""
    confidence: float
    """As a word's, but also lowered by speech within the line that the path had to call blank."""
    number: int
    """The text's lines count from 1, those without words included."""
    words: tuple[WordSpan, ...]
    """Its words, in order."""


TokenSpan.__module__ = WordSpan.__module__ = LineSpan.__module__ = "pathsum"
