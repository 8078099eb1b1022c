"""Doing some of a manifest's utterances, in the same way in this process and on a worker."""

import dataclasses
import os
import time
from argparse import Namespace
from collections.abc import Callable
from typing import Protocol

from ._console import Console
from ._job import Finder, Job, Result
from ._listed import Listed
from ._transcripts import Transcript
from ._utterances import Pending

Chunk = list[tuple[int, Listed]]
"""Utterances, each with its index in the manifest."""


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that a process needs in order to work on a corpus."""

    make_job: Callable[[Namespace, Console], Job]
    flags: Namespace
    manifest: str
    """For messages."""
    folders: tuple[str, ...]
    """Where relative paths may start."""

    def place(self, utterance: Listed) -> str:
        return f"{self.manifest}: line {utterance.line}"

    def pending(self, job: Job, utterance: Listed) -> Pending:
        return job.reader.listed(utterance, self.place(utterance), self.folders)

    def text_finder(self, utterances: list[Listed]) -> Finder:
        texts = {
            each.id: Transcript.of_row(self.manifest, each.line, each.text)
            for each in utterances
            if each.text is not None
        }
        return lambda pending: texts.get(pending.id)


def plan_for(
    make_job: Callable[[Namespace, Console], Job], flags: Namespace, manifest: str
) -> Plan:
    return Plan(
        make_job, flags, manifest, (os.path.dirname(os.path.abspath(manifest)), os.getcwd())
    )


@dataclasses.dataclass(frozen=True)
class Done:
    results: list[Result]
    seconds: float


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many chunks can be worked on at once."""

    def submit(self, chunk: Chunk) -> None: ...

    def next_done(self) -> tuple[Chunk, Done | None]:
        """Waits for any chunk. There is nothing for one whose worker died."""


def work(plan: Plan, job: Job, utterances: list[Listed]) -> Done:
    started = time.monotonic()
    find_text = plan.text_finder(utterances)
    try:
        results = list(job.results((plan.pending(job, each) for each in utterances), find_text))
    except Exception as error:  # such as a GPU's running out of memory, which must not end the run
        if len(utterances) > 1:
            results = [work(plan, job, [each]).results[0] for each in utterances]
        else:
            cause = f"{type(error).__name__}: {error}"
            results = [Result.failure(each.id, plan.place(each), cause) for each in utterances]
    return Done(results, time.monotonic() - started)


class ThisProcess:
    slots = 1

    def __init__(self, plan: Plan, job: Job) -> None:
        self._plan, self._job = plan, job
        self._chunks: list[Chunk] = []

    def submit(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)

    def next_done(self) -> tuple[Chunk, Done]:
        chunk = self._chunks.pop(0)
        return chunk, work(self._plan, self._job, [each for _, each in chunk])
