"""An alignment as SRT or WebVTT, in cues that people can read."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ._aligned import Aligned, clock_time

_ROW_CHARACTERS = 42
_LONGEST_SECONDS = 7.0
_LONGEST_PAUSE_SECONDS = 2.0
"""Words that are further apart never share a cue."""
_SHORTEST_SECONDS = 1.0
_CHARACTERS_A_SECOND = 17.0
"""A cue stays up for long enough to be read at this speed, if the next leaves it room."""

_CLOSERS = r"""[\s"')\]\u2019\u201d\u00bb\u300d]*$"""
_SENTENCE_END = re.compile(r"[.!?\u2026\u3002\uff01\uff1f\u061f\u0964]" + _CLOSERS)
_CLAUSE_END = re.compile(r"[-,;:\u2013\u2014\u3001\uff0c\u060c]" + _CLOSERS)
_ABBREVIATION = re.compile(r"\W*([A-Z]|Mr|Mrs|Ms|Dr|St)\.$")

_SRT_MARKUP = re.compile(r"<(?=\s*[/A-Za-z])|--(?=>)|\{|\\|&(?=#?\w+;)")
"""SRT has no escapes, so an invisible character follows whatever a player might act on."""


class TimedText(NamedTuple):
    """In seconds."""

    text: str
    start: float
    end: float


def _break_cost(before: TimedText, after: TimedText) -> float:
    """From 0 at the end of a sentence, or a long pause, to 1 in the middle of a phrase."""
    cost = 1.0
    if _SENTENCE_END.search(before.text) and not _ABBREVIATION.match(before.text):
        cost = 0.0
    elif _CLAUSE_END.search(before.text):
        cost = 0.3
    return cost * max(0.0, 1 - (after.start - before.end) / 0.6)


def _in_rows(words: Sequence[TimedText]) -> str:
    """A cue's text, in one row or two."""
    text = " ".join(word.text for word in words)
    if len(text) <= _ROW_CHARACTERS or len(words) == 1:
        return text
    choices, space = [], -1
    for before, after in pairwise(words):
        space += len(before.text) + 1
        longer = max(space, len(text) - space - 1)
        if longer <= _ROW_CHARACTERS:
            choices.append((longer + 8 * _break_cost(before, after), space))
    space = min(choices)[1]
    return f"{text[:space]}\n{text[space + 1 :]}"


def _possible_starts(words: Sequence[TimedText], end: int) -> Iterator[tuple[int, int]]:
    """Where a cue that ends before `words[end]` can start, with the characters that it has."""
    characters, rows, row = -1, 1, -1
    for start in reversed(range(end)):
        added = len(words[start].text) + 1
        rows, row = (rows, row + added) if row + added <= _ROW_CHARACTERS else (rows + 1, added - 1)
        if start < end - 1 and (
            rows > 2
            or row > _ROW_CHARACTERS
            or words[end - 1].end - words[start].start > _LONGEST_SECONDS
            or words[start + 1].start - words[start].end > _LONGEST_PAUSE_SECONDS
        ):
            return
        characters += added
        yield start, characters


def _split(words: Sequence[TimedText]) -> list[TimedText]:
    """The cheapest split of a line, which has few and even cues that end where speech does."""
    costs, starts = [0.0], [0]
    for end in range(1, len(words) + 1):
        cost, start = min(
            (costs[start] + 1 + (characters / (2 * _ROW_CHARACTERS)) ** 2, start)
            for start, characters in _possible_starts(words, end)
        )
        costs.append(cost + (2 * _break_cost(*words[end - 1 : end + 1]) if end < len(words) else 0))
        starts.append(start)
    cues, end = [], len(words)
    while end:
        cue = words[starts[end] : end]
        cues.append(TimedText(_in_rows(cue), cue[0].start, cue[-1].end))
        end = starts[end]
    return cues[::-1]


def _cues(aligned: Aligned) -> Iterator[tuple[str, str, str]]:
    """Each one's text, start and end. None holds words of two lines."""
    cues = [
        cue
        for line in aligned.lines
        for cue in _split(
            [
                TimedText(" ".join(word.split()), aligned.seconds(start), aligned.seconds(end))
                for word, start, end, _ in line.words
            ]
        )
    ]
    limits = [*(cue.start for cue in cues[1:]), aligned.total_seconds]
    for (text, start, end), limit in zip(cues, limits, strict=False):
        read_by = start + max(_SHORTEST_SECONDS, len(text) / _CHARACTERS_A_SECOND)
        yield text, clock_time(start), clock_time(max(end, min(read_by, limit)))


def srt(aligned: Aligned) -> Iterator[str]:
    for number, (text, start, end) in enumerate(_cues(aligned), 1):
        yield str(number)
        yield f"{start} --> {end}".replace(".", ",")
        yield _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", text)
        yield ""


def webvtt(aligned: Aligned) -> Iterator[str]:
    yield "WEBVTT"
    for text, start, end in _cues(aligned):
        yield ""
        yield f"{start} --> {end}"
        yield html.escape(text, quote=False)
