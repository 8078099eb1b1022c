"""Running a job over a manifest: what is left to do, who does it, and where the results go."""

import contextlib
import os
import time
from argparse import ArgumentParser, Namespace
from array import array
from collections.abc import Iterator
from itertools import chain

from ._console import Console, UsageError, counted
from ._corpus_outputs import CorpusOutputs
from ._dispatch import dispatched
from ._flags import positive_integer, refuse_flags
from ._job import Job, Result, Target, Totals
from ._journal import Journal, Settings, row_digest
from ._listed import Listed
from ._manifest import Manifest
from ._run_settings import run_settings
from ._work import Chunk, Plan, ThisProcess, Workers

_NOT_YET = -1


def add_corpus_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "a whole corpus", "With -o, results are kept as they come, and a rerun resumes."
    )
    group.add_argument(
        "--manifest",
        metavar="PATH",
        help="the inputs and their texts, in place of INPUT: a table, NeMo's or Lhotse's JSON "
        "lines, or Kaldi's wav.scp or data folder",
    )
    where = group.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=positive_integer, metavar="N", help="share it among N local processes"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="or on this Dask cluster; a scheduler's file will do"
    )


def check_corpus_flags(flags: Namespace) -> None:
    if bool(flags.inputs) == (flags.manifest is not None):
        raise UsageError("give either INPUT or --manifest, which lists the inputs")
    if flags.manifest is None:
        refuse_flags(flags, ["workers", "scheduler"], "needs --manifest")


def run_corpus(
    plan: Plan, manifest: Manifest, targets: list[Target], console: Console, job: Job | None = None
) -> Totals:
    """`job` is the plan's, if this process has made it already."""
    outputs = CorpusOutputs(targets, console)
    settings = run_settings(plan.flags, targets, os.path.dirname(outputs.journal_path or "") or ".")
    with outputs.opened_journal(settings) as journal:
        run = _Run(plan, manifest, journal, outputs, console)
        run.check_same_corpus()
        try:
            with outputs.opened():
                run.finish(_workers(plan, settings, console, job))
                if not outputs.totals.utterances:  # which leaves any earlier output as it was
                    raise ValueError(f"nothing was {plan.flags.command.removesuffix('e')}ed")
        except BaseException:
            if outputs.journal_path and run.done:
                console.note(f"{journal.name} keeps what is done; the same command resumes.")
            raise
        finally:
            if outputs.failed and outputs.failures_path:
                console.note(f"{outputs.failures_path} lists what failed; a rerun tries it again.")
    return outputs.totals


@contextlib.contextmanager
def _workers(
    plan: Plan, settings: Settings, console: Console, job: Job | None
) -> Iterator[Workers]:
    if plan.flags.workers is None and plan.flags.scheduler is None:
        yield ThisProcess(plan, job or plan.make_job(plan.flags, console))
        return
    from ._cluster import cluster_workers  # its imports would slow every other command

    with cluster_workers(plan, settings, console) as workers:
        yield workers


class _Run:
    def __init__(
        self,
        plan: Plan,
        manifest: Manifest,
        journal: Journal,
        outputs: CorpusOutputs,
        console: Console,
    ) -> None:
        self._plan, self._manifest, self._journal = plan, manifest, journal
        self._outputs, self._console = outputs, console
        self._offsets = array("q", [_NOT_YET]) * len(manifest)
        """Of each row's result in the journal. Nothing else in memory grows with the corpus."""
        self._next_to_write = self._reused = self._new = 0

    @property
    def done(self) -> int:
        return self._reused + self._new

    def _earlier_offset(self, utterance: Listed) -> int | None:
        if utterance.fault or not self._journal.earlier:
            return None
        kept = self._journal.earlier.get(utterance.id)
        return kept.offset if kept and kept.row == row_digest(utterance) else None

    def check_same_corpus(self) -> None:
        journal = self._journal
        if not journal.earlier:
            return
        if all(self._earlier_offset(each) is None for each in self._manifest):
            raise self._outputs.refusal(
                f"another manifest: none is for a row of {self._manifest.source}"
            )
        self._console.note(
            f"Resuming from {counted(len(journal.earlier), 'result')} in {journal.name}."
        )

    def finish(self, workers: contextlib.AbstractContextManager[Workers]) -> None:
        remaining = self._remaining()
        if (first := next(remaining, None)) is not None:  # or else no model need be loaded
            with workers as started:
                since = time.monotonic()
                for chunk, results in dispatched(self._plan, started, chain([first], remaining)):
                    self._keep(chunk, results)
                    self._new += len(chunk)
                    self._write_what_is_ready()
                    self._show_progress(time.monotonic() - since)
        self._write_what_is_ready()
        if stale := len(self._journal.earlier) - self._reused:
            self._console.note(
                f"Left out {counted(stale, 'earlier result')}, whose rows have changed or gone."
            )

    def _remaining(self) -> Iterator[tuple[int, Listed]]:
        """The utterances that need a worker. The others are settled on the way."""
        for index, utterance in enumerate(self._manifest):
            if utterance.fault:
                error = f"{self._plan.place(utterance)} {utterance.fault}"
                self._keep([(index, utterance)], [Result(utterance.id, {}, {}, error)])
            elif (offset := self._earlier_offset(utterance)) is not None:
                self._offsets[index] = offset
                self._reused += 1
                if self._reused % 1000 == 0:
                    self._write_what_is_ready()
                    self._console.progress(f"{self.done:,} of {len(self._manifest):,} done")
            else:
                yield index, utterance

    def _keep(self, chunk: Chunk, results: list[Result]) -> None:
        pairs = [(each, result) for (_, each), result in zip(chunk, results, strict=True)]
        for (index, _), offset in zip(chunk, self._journal.add(pairs), strict=True):
            self._offsets[index] = offset

    def _write_what_is_ready(self) -> None:
        first = last = self._next_to_write
        while last < len(self._offsets) and self._offsets[last] != _NOT_YET:
            last += 1
        self._next_to_write = last
        self._outputs.write(self._journal.result_at(self._offsets[at]) for at in range(first, last))

    def _show_progress(self, seconds: float) -> None:
        total = len(self._manifest)
        left = max(total - len(self._journal.earlier) - self._new, 0)
        self._console.progress(
            f"{self.done:,} of {total:,} done, about {seconds * left / self._new:,.0f} s to go"
        )
