"""A corpus's outputs, which are written from its journal in the manifest's order."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ._console import FAULTS, Console
from ._job import Result, Target, Totals
from ._journal import Journal, Settings, locked_journal
from ._output_file import is_stream, kept_draft, naming, text_output
from ._run_settings import differences

_NAME_IN_A_FOLDER = "pathsum"


class CorpusOutputs:
    def __init__(self, targets: list[Target], console: Console) -> None:
        self._files = [each for each in targets if each.suffix is None]
        self._folders = [each for each in targets if each.suffix is not None]
        self._console = console
        self._replaced = [each.path for each in self._files if not is_stream(each.path)]
        in_folders = [os.path.join(each.path, _NAME_IN_A_FOLDER) for each in self._folders]
        stem = next(iter(sorted(self._replaced) + sorted(in_folders)), None)
        self.journal_path = stem and f"{stem}.journal"
        """There is none if all goes to pipes, and then a rerun starts again."""
        self.failures_path = stem and f"{stem}.failed"
        self.totals, self.failed = Totals(), 0

    @contextlib.contextmanager
    def opened_journal(self, settings: Settings) -> Iterator[Journal]:
        """Refuses one of another run, and files that no run with this journal wrote."""
        for folder in self._folders:
            os.makedirs(folder.path, exist_ok=True)
        if self.journal_path is None:
            with tempfile.TemporaryFile() as file:
                self._journal = Journal(file, f"a temporary file in {tempfile.gettempdir()}")
                yield self._journal
            return
        with locked_journal(self.journal_path, self._console) as journal:
            self._journal, before = journal, journal.read_settings()
            if before is not None:
                journal.recover(self._console)
            if journal.earlier and (changes := differences(before or {}, settings)):
                raise self.refusal(f"another run: {'; '.join(changes)}")
            if not journal.earlier:
                self._refuse_strangers(has_begun=before is not None)
                journal.begin(settings)
            yield journal

    def refusal(self, of_what: str) -> ValueError:
        paths = [self._journal.name, *self._replaced, *self._by_products()]
        names = ", ".join(filter(os.path.exists, paths))
        names += " and the utterances' own files" if self._folders else ""
        return ValueError(
            f"{self._journal.name} has the results of {of_what}. Give another -o or, to start "
            f"again, remove {names}"
        )

    def _by_products(self) -> list[str]:
        return [
            *(os.path.relpath(kept_draft(each)) for each in self._replaced),
            str(self.failures_path),
        ]

    def _refuse_strangers(self, *, has_begun: bool) -> None:
        for path in self._replaced + ([] if has_begun else self._by_products()):
            if os.path.isfile(path) and os.path.getsize(path):
                raise ValueError(
                    f"{path} exists, but has no journal to resume from; remove it, or give "
                    "another -o"
                )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Each file grows as NAME.partial, and takes its name only if the block succeeds."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._remove_empty_drafts)
            if self.failures_path is not None:
                Path(self.failures_path).unlink(missing_ok=True)
            self._streams = [
                stack.enter_context(text_output(each.path, keeps_draft=True))
                for each in self._files
            ]
            yield

    def _remove_empty_drafts(self) -> None:
        for path in [] if self.totals.utterances else self._replaced:
            kept_draft(path).unlink(missing_ok=True)

    def write(self, results: Iterator[Result]) -> None:
        self._console.clear_progress()
        for result in results:
            if result.error is None:
                try:
                    for folder in self._folders:
                        self._write_own_file(folder, result)
                except FAULTS as error:
                    result = Result.failure(result.id, "", error)
            if result.error is not None:
                self._fail(result.id, result.error)
                continue
            for stream, target in zip(self._streams, self._files, strict=True):
                stream.write(result.outputs[target.format])
            self.totals.add(result)
        for stream in self._streams:
            stream.flush()

    def _write_own_file(self, folder: Target, result: Result) -> None:
        """It replaces nothing but what an earlier run wrote for the same id."""
        path, text = folder.file_for(result.id), result.outputs[folder.format]
        if os.path.exists(path):
            found = Path(path).read_bytes()
            if found == text.encode(errors="backslashreplace"):
                return
            kept = self._journal.earlier.get(result.id)
            before = kept and self._journal.result_at(kept.offset).outputs[folder.format]
            if before is None or found != before.encode(errors="backslashreplace"):
                raise ValueError(
                    f"{path} exists, and was not written for {result.id}; remove it, or give that "
                    "utterance another id"
                )
        with text_output(path) as stream:
            stream.write(text)

    def _fail(self, id: str, error: str) -> None:
        self.failed += 1
        self._console.fail(error)
        if self.failures_path is None:
            return
        with (
            naming(self.failures_path),
            open(self.failures_path, "a", encoding="utf-8", errors="backslashreplace") as failures,
        ):
            failures.write(f"{id}\t{' '.join(error.split())}\n")
