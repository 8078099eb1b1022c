"""What the command tells the user, all on standard error."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Iterator

from .. import LimitError

FAULTS = (ValueError, OSError, LimitError, MemoryError)
"""What bad input raises. Anything else is a bug, and keeps its traceback."""

_SECONDS_BETWEEN_UPDATES = {True: 0.1, False: 30.0}
"""On a terminal, and in a log."""

_FLAG_WORDS = {
    r'labels="(\w+)"': r"--labels \1",
    r"\bindex as blank\b": "index as --blank",
    r"\bacceptor=True": "--acceptor",
    r"\bblank=(-?\d+)": r"--blank \1",
    r"\bgive (blank|format|tokens|words)\b": r"give --\1",
    r"\btopology=.ctc.": "--topology ctc",
    r"(?<![\w/.-])(memory_limit|max_arcs|max_active|lattice_beam|lm_weight|lm_unit|word_score|"
    r"unknown_score|unknown_letter_score|input_symbols|output_symbols|wildcard_score)"
    r"(?![\w/.-]\w)": (lambda found: "--" + found[1].replace("_", "-")),
    r"; (read it with \w+\.read|Fsa.read reads .*)$": "",
}
"""The library's messages name Python's keywords."""


class UsageError(Exception):
    """The flags do not fit together."""


def _worded(problem: object) -> str:
    if isinstance(problem, OSError) and problem.filename is not None:
        return f"{os.fsdecode(problem.filename)}: {problem.strerror}"
    if isinstance(problem, MemoryError):
        return "there is not enough memory"
    text = str(problem)
    operation = re.match(
        r"((?:Aligner|Decoder|Fsa|Lexicon|NgramLm|Symbols|Tokens|build_)[\w.]*): ", text
    )
    if operation is None:
        return text
    text = text[operation.end() :]
    for pattern, flag in _FLAG_WORDS.items():
        text = re.sub(pattern, flag, text)  # type: ignore[call-overload]
    if operation[1] == "Aligner.align":  # which is given one utterance at a time
        return re.sub(r"\butterance 0\b", "the utterance", text)
    return text.replace("--labels", "--write-labels") if operation[1] == "Fsa.write" else text


def described(problem: object, place: str = "") -> str:
    text = _worded(problem)
    return text if text.startswith(place) else f"{place}: {text}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: list[str]) -> str:
    return ", ".join(map(repr, names[:3])) + (", ..." if len(names) > 3 else "")


class Console:
    def __init__(self, quiet: bool) -> None:
        self.failures = 0
        self._quiet = quiet
        self._is_terminal = sys.stderr.isatty()
        self._last_update = time.monotonic()
        self._shows_progress = False
        self._topics: set[str] = set()

    def say(self, text: str) -> None:
        """For a result, which even --quiet shows."""
        self.clear_progress()
        print(text, file=sys.stderr)

    def note(self, text: str, topic: str | None = None) -> None:
        if not self._quiet and self._is_new(topic):
            self.say(text)

    def warn(self, problem: object, topic: str | None = None) -> None:
        if self._is_new(topic):
            self.say(f"pathsum: warning: {_worded(problem)}")

    def _is_new(self, topic: str | None) -> bool:
        """Each worker finds the same things to say, so a topic is spoken of once."""
        if topic is None or topic in self._topics:
            return topic is None
        self._topics.add(topic)
        return True

    def fail(self, problem: object, place: str = "") -> None:
        """Reports an error, which the exit status will show."""
        self.failures += 1
        self.say(f"pathsum: error: {described(problem, place)}")

    @contextlib.contextmanager
    def going_on_after_faults(self, place: str) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except FAULTS as error:
            self.fail(error, place)

    def progress(self, text: str) -> None:
        now = time.monotonic()
        if self._quiet or now - self._last_update < _SECONDS_BETWEEN_UPDATES[self._is_terminal]:
            return
        self._last_update = now
        self.clear_progress()
        print(text, end="" if self._is_terminal else "\n", file=sys.stderr, flush=True)
        self._shows_progress = self._is_terminal

    def clear_progress(self) -> None:
        if self._shows_progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._shows_progress = False
