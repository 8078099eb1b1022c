"""What `decode` and `align` do to utterances, apart from where those come from and results go."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from ._console import described
from ._transcripts import Transcript
from ._utterances import Pending, UtteranceReader

Finder = Callable[[Pending], Transcript | None]


class Result(NamedTuple):
    id: str
    outputs: dict[str, str]
    """Its lines in each format that is asked for."""
    counts: dict[str, int]
    """What the summary adds up."""
    error: str | None = None
    """Why it has neither, with the place."""

    @classmethod
    def failure(cls, id: str, place: str, problem: object) -> "Result":
        return cls(id, {}, {}, described(problem, place))


@dataclasses.dataclass
class Totals:
    """Over the utterances that succeeded."""

    utterances: int = 0
    counts: Counter[str] = dataclasses.field(default_factory=Counter)
    uncounted: list[str] = dataclasses.field(default_factory=list)
    """The first few ids of those with no counts."""

    def add(self, result: Result) -> None:
        self.utterances += 1
        for name, count in result.counts.items():
            self.counts[name] += count
        if not result.counts and len(self.uncounted) < 4:
            self.uncounted.append(result.id)


class Job(Protocol):
    """Is made from the flags and a console, once in each process, and is shared between threads."""

    reader: UtteranceReader

    def results(self, utterances: Iterable[Pending], find_text: Finder) -> Iterator[Result]:
        """One for each, in order."""


class Target(NamedTuple):
    """Where results go, in one format."""

    path: str
    """It is "-" for standard output."""
    format: str
    suffix: str | None = None
    """Of each utterance's file, if this is a folder."""

    def file_for(self, id: str) -> str:
        """An id may be a path, or come from a stranger's archive, but stays within the folder."""
        assert self.suffix is not None
        return os.path.join(self.path, re.sub(r"^\.|[/\\:\0]", "_", id) + self.suffix)


def as_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
