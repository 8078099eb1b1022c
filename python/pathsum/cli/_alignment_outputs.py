"""Where `pathsum align` writes: files that get every utterance, and folders with files for each."""

import contextlib
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ._alignment_formats import FORMATS
from ._console import Console, UsageError
from ._job import Result, Target
from ._output_file import FileSet, content_suffix, text_output

_FORMAT_OF_SUFFIX = {form.suffix.lower(): name for name, form in FORMATS.items()}


def add_output_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the output", "Repeat either flag for more.")
    group.add_argument(
        "-o",
        "--output",
        action="append",
        metavar="PATH",
        help="a file, whose suffix gives its format, or a folder/ for a file for each utterance "
        "(default: standard output)",
    )
    group.add_argument(
        "--format",
        action="append",
        type=str.lower,
        choices=FORMATS,
        help="for a folder (default: json), standard output (default: jsonl), or another suffix",
    )


def _targets(flags: Namespace) -> tuple[list[Target], list[Target]]:
    """The files, and the folders."""
    formats = list(dict.fromkeys(flags.format or []))
    files, folders, used = [], [], set()
    for path in {os.path.realpath(path): path for path in flags.output or ["-"]}.values():
        if path != "-" and (path.endswith(("/", os.sep)) or os.path.isdir(path)):
            folders += [Target(path, name, FORMATS[name].suffix) for name in formats or ["json"]]
            used.update(formats)
            continue
        name = _FORMAT_OF_SUFFIX.get(content_suffix(path))
        if name is None and len(formats) != 1 and (formats or path != "-"):
            raise UsageError(
                f"{_worded(path)} needs one --format, or a suffix such as .srt; for a file of "
                "each format and utterance, give -o FOLDER/"
            )
        files.append(Target(path, name or [*formats, "jsonl"][0]))
        used.add(files[-1].format)
    for name in set(formats) - used:
        raise UsageError(f"--format {name} is for no output, since a file's suffix gives its own")
    return files, folders


def _worded(path: str) -> str:
    return "standard output" if path == "-" else path


class Outputs:
    """Checks the flags before any work is done, and never writes over an input."""

    def __init__(self, flags: Namespace, inputs: FileSet, console: Console) -> None:
        self._files, self._folders = _targets(flags)
        self._inputs, self._console = inputs, console
        self._streams: list[IO[str]] = []
        self._made = FileSet([])
        self.targets = self._files + self._folders
        self._refuse_inputs()
        for _, name, _ in self.targets:
            if FORMATS[name].needs_seconds and not (flags.model or flags.frame_seconds):
                raise UsageError(
                    f"{name} has times in seconds, so it needs --frame-seconds, such as 0.02"
                )

    def protect(self, input: Path) -> None:
        self._inputs.add(input)
        self._refuse_inputs()

    def _refuse_inputs(self) -> None:
        for path, _, _ in self._files:
            if path != "-":
                self._inputs.refuse_as_output(path)

    def check_room_for(self, utterances: int) -> None:
        for path, name, _ in self._files:
            if utterances > 1 and not FORMATS[name].holds_many:
                raise UsageError(
                    f"{_worded(path)} can hold one utterance as {name}, but there are several; "
                    f"give -o FOLDER/ --format {name}, or write jsonl or ctm"
                )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """The files take their names only if the block succeeds."""
        with contextlib.ExitStack() as stack:
            for folder, _, _ in self._folders:
                os.makedirs(folder, exist_ok=True)
            self._streams = [stack.enter_context(text_output(path)) for path, _, _ in self._files]
            yield

    def write(self, result: Result) -> None:
        self._console.clear_progress()
        for stream, target in zip(self._streams, self._files, strict=True):
            stream.write(result.outputs[target.format])
            stream.flush()
        for folder in self._folders:
            with self._console.going_on_after_faults(path := folder.file_for(result.id)):
                if path in self._made:
                    raise ValueError(
                        f"{path} was written for an earlier utterance; give {result.id} another id"
                    )
                if path in self._inputs:
                    raise ValueError(f"{path} is an input too; write to another folder")
                with text_output(path) as stream:
                    stream.write(result.outputs[folder.format])
                self._made.add(path)
