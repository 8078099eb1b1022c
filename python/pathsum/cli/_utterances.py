"""From the files on the command line to named log-probabilities."""

import contextlib
import os
import re
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import Tokens
from .._files import first_bytes
from . import _audio, _kaldi, _score_files
from ._acoustic_model import AcousticModel
from ._console import FAULTS, Console, counted
from ._flags import positive_integer, positive_number
from ._listed import Listed
from ._output_file import content_suffix
from ._score_files import Form, Stored, form_of, stored_utterances
from ._score_kinds import KINDS, Matrix, checked, kind_of, log_probabilities
from ._segment import WHOLE, Segment
from ._text import head_of, numbered_lines, opened

_SPACE = re.compile(r"\s")


class Utterance(NamedTuple):
    id: str
    """It has no spaces, since they divide the fields of text and CTM."""
    path: str
    place: str
    """For messages."""
    log_probs: Matrix
    waveform: _audio.Waveform | None
    offset: float = 0.0
    """Where in the file it starts, in seconds."""


class Pending(NamedTuple):
    """An utterance that has not yet gone through the model. Load it before asking for the next."""

    id: str
    path: str
    place: str
    load: Callable[[], Utterance]


class _ModelLogits(np.ndarray[Any, Any]):
    """Marks scores whose kind is known, whatever --scores says of the files."""

    waveform: _audio.Waveform | None = None
    """A slice has none."""


def add_input_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="scores (.npy, .npz, CSV, JSON, Kaldi's .ark or .scp), audio, a folder of either, or "
        "- for standard input",
    )
    group = parser.add_argument_group("the input")
    group.add_argument(
        "--scores",
        choices=KINDS,
        help="what the matrices hold (default: detected); log-probs are then used as they are",
    )
    group.add_argument(
        "--frame-seconds",
        type=positive_number,
        metavar="X",
        help="the time from one frame to the next, such as 0.02 (default: the model's)",
    )
    group.add_argument("--device", help="where PyTorch runs the model, such as cuda (default: cpu)")
    parser.add_argument("--threads", type=positive_integer, metavar="N", help="default: every core")


def given_model(flags: Namespace) -> AcousticModel | None:
    if flags.model is None:
        return None
    return AcousticModel(flags.model, flags.device or "cpu", flags.threads)


def as_id(name: str) -> str:
    return _SPACE.sub("_", name) or "_"


def input_files(flags: Namespace, console: Console) -> list[str]:
    """A folder gives the audio under it if there is a model, and otherwise the scores."""
    suffixes = _score_files.SUFFIXES if flags.model is None else _audio.SUFFIXES
    files = []
    for given in flags.inputs:
        path = given if os.path.exists(given) else re.sub(r"^(ark|scp)(,\w+)*:", "", given)
        if not os.path.isdir(path):
            files.append(path)
            continue
        found = [
            str(each)
            for each in sorted(Path(path).rglob("*"))
            if content_suffix(each) in suffixes
            and not each.is_dir()
            and not any(part.startswith(".") for part in each.relative_to(path).parts)
        ]
        if not found:
            hint = "; audio needs --model" if flags.model is None else ""
            console.fail(f"the folder has no {', '.join(suffixes)} files{hint}", path)
        files += found
    return files


def file_stem(path: str) -> str:
    """Manifests that were made on Windows have its separators."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return os.path.splitext(name[:-3] if name[-3:].lower() == ".gz" else name)[0]


def file_ids(files: list[str]) -> dict[str, str]:
    """Each file's name without its suffix or, where those clash, its path."""
    stems = {path: file_stem(path) for path in files}
    uses = Counter(stems.values())
    return {path: stem if uses[stem] == 1 else path for path, stem in stems.items()}


def is_script(path: str | Path, head: bytes) -> bool:
    return content_suffix(path) == ".scp" or form_of(head) is Form.KALDI_SCRIPT


def _script_entries(file: IO[bytes]) -> Iterator[tuple[str, str]]:
    """Each line's key and location."""
    for _, line in numbered_lines(file):
        key, *location = line.strip().split(maxsplit=1)
        yield key, "".join(location)


def with_pointed_files(files: list[str]) -> Iterator[str | Path]:
    """The files, and those that Kaldi's scripts among them point to. Faults are left for later."""
    for path in files:
        yield path
        if (head := first_bytes(path, 4096)) and is_script(path, head):
            with contextlib.suppress(*FAULTS), opened(path) as file:
                for _, location in _script_entries(file):
                    with contextlib.suppress(*FAULTS):
                        yield _kaldi.parse_location(location, Path(path)).path


class UtteranceReader:
    """Reports each file or utterance that cannot be read, and goes on."""

    def __init__(
        self,
        console: Console,
        *,
        tokens: Tokens | None = None,
        kind: str | None = None,
        model: AcousticModel | None = None,
        frame_seconds: float | None = None,
        says_kinds: bool = True,
    ) -> None:
        self._console, self._tokens, self._kind, self._model = console, tokens, kind, model
        self._says_kinds = says_kinds
        self.frame_seconds = frame_seconds or (model.frame_seconds if model else None)
        self.kinds_found: list[str] = []
        self._ids: set[str] = set()
        self._status = ""

    def read(self, files: list[str]) -> Iterator[Utterance]:
        for pending in self.pending(files):
            with self._console.going_on_after_faults(pending.place):
                yield pending.load()

    def pending(self, files: list[str]) -> Iterator[Pending]:
        names = file_ids(files)
        for path, show_progress in zip(files, self._progress(len(files)), strict=True):
            with self._console.going_on_after_faults(path), opened(path) as file:
                for key, position, load in self._stored(path, file):
                    show_progress()
                    id = names[path] if key is None else key
                    id = as_id(id if position is None else f"{id}-{position}")
                    place = path if key is None and position is None else f"{path}: {id}"
                    yield Pending(id, path, place, partial(self._utterance, id, path, place, load))

    def listed(self, row: Listed, place: str, folders: Sequence[str]) -> Pending:
        """A manifest's utterance. A relative path starts at the first of `folders` that has it."""

        def load() -> Utterance:
            location = _located(row.path, folders)
            if os.path.isfile(location):
                scores = self._only_matrix(
                    location, "a manifest needs a file for each", row.segment
                )
            else:
                scores = self._part(self._pointed_at(location, Path()), row.segment)
            waveform = getattr(scores, "waveform", None)
            log_probs = self._log_probs(scores, place)
            return Utterance(row.id, row.path, place, log_probs, waveform, row.segment.start or 0.0)

        return Pending(row.id, row.path, place, load)

    def _part(self, scores: NDArray[Any], segment: Segment) -> NDArray[Any]:
        """Of scores that were stored."""
        if segment.start is None or (not segment.start and segment.end is None):
            return scores
        if self.frame_seconds is None:
            raise ValueError("a segment of stored scores needs --frame-seconds")
        frames = segment.steps(len(scores), 1 / self.frame_seconds)
        return scores[frames.start : frames.stop]

    def _progress(self, files: int) -> Iterator[Callable[[], None]]:
        """For each file, a function that says how far the reading has come."""
        started = time.monotonic()

        def show(done: int) -> None:
            seconds = (time.monotonic() - started) * (files - done) / max(done, 1)
            self._status = f"File {done + 1:,} of {files:,}: "
            self._status += f"{counted(len(self._ids), 'utterance')} done"
            self._status += f", about {seconds:,.0f} s to go" if done else ""
            self._console.progress(self._status)

        return (partial(show, done) for done in range(files))

    def _utterance(
        self, id: str, path: str, place: str, load: Callable[[], NDArray[Any]]
    ) -> Utterance:
        scores = load()
        log_probs = self._log_probs(scores, place)
        if id in self._ids:
            self._console.warn(f"{place}: an earlier utterance is named {id} too")
        self._ids.add(id)
        return Utterance(id, path, place, log_probs, getattr(scores, "waveform", None))

    def _stored(
        self, path: str | Path, file: IO[bytes], *, follow: bool = True, segment: Segment = WHOLE
    ) -> Iterator[Stored]:
        head = head_of(file)
        if not head:
            raise ValueError("the file is empty")
        if _audio.is_audio(head):
            yield Stored(None, None, partial(self._model_scores, path, file, segment))
        elif follow and is_script(path, head):
            for key, location in _script_entries(file):
                yield Stored(key, None, partial(self._pointed_at, location, Path(path)))
        elif content_suffix(path) in _audio.SUFFIXES:
            raise ValueError("it is named as audio, but does not start as any known audio does")
        else:
            yield from stored_utterances(file)

    def _only_matrix(self, path: str | Path, remedy: str, segment: Segment = WHOLE) -> NDArray[Any]:
        with opened(path) as file:
            found = self._stored(path, file, follow=False, segment=segment)
            matrices = [stored.load() for stored in found]
        if len(matrices) != 1:
            raise ValueError(f"{path} has {len(matrices)} matrices; {remedy}")
        [matrix] = matrices
        return matrix if isinstance(matrix, _ModelLogits) else self._part(matrix, segment)

    def _pointed_at(self, text: str, script: Path) -> NDArray[Any]:
        path, offset, part = _kaldi.parse_location(text, script)
        if offset is None:
            matrix = self._only_matrix(path, "give path:offset")
        else:
            with opened(path) as file:
                matrix = _kaldi.matrix_at(file, offset)
        for axis, size in zip(part, matrix.shape, strict=False):
            if not axis.start < (axis.stop or size) <= size:
                raise ValueError(f"{text} is not within a matrix of shape {list(matrix.shape)}")
        return matrix[part] if part else matrix

    def _model_scores(self, path: str | Path, file: IO[bytes], segment: Segment) -> NDArray[Any]:
        if self._model is None:
            raise ValueError("this is audio, which needs --model")

        def show(done: float) -> None:
            if self._status:
                self._console.progress(f"{self._status}; {done:.0%} of this one")

        waveform = _audio.Waveform(self._model.rate, self._model.hop)
        blocks = _audio.audio_blocks(file, path, self._model.rate, show, segment)
        with contextlib.closing(blocks):
            logits = self._model.logits(waveform.traced(blocks)).view(_ModelLogits)
        logits.waveform = waveform
        return logits

    def _log_probs(self, scores: NDArray[Any], place: str) -> Matrix:
        if self._tokens is not None and scores.shape != (0, 0):
            _check_classes(self._tokens, scores)
        if not len(scores):
            return np.empty((0, len(self._tokens or ()) or scores.shape[1]), np.float32)
        if not scores.shape[1]:
            raise ValueError(f"the matrix has {len(scores)} frames, but no classes")
        matrix = checked(np.asarray(scores))
        if isinstance(scores, _ModelLogits):
            return log_probabilities(matrix, "logits")
        if self._kind == "log-probs":
            return matrix
        kind = self._kind or kind_of(matrix)
        if self._kind is None and kind not in self.kinds_found:
            self.kinds_found.append(kind)
            if self._says_kinds:
                self._console.note(
                    f"Taking {place}, and any like it, as {KINDS[kind]}, and normalising each "
                    "frame; --scores overrides this.",
                    topic=kind,
                )
        return log_probabilities(matrix, kind)


def _located(location: str, folders: Sequence[str]) -> str:
    """It may end in Kaldi's offset and range, and have Windows' separators."""
    names = dict.fromkeys([location, os.path.expanduser(location.replace("\\", "/"))])
    choices = [os.path.join(folder, name) for name in names for folder in folders]
    for choice in choices:
        if os.path.exists(choice) or os.path.exists(_kaldi.parse_location(choice, Path()).path):
            return choice
    return choices[0]


def _check_classes(tokens: Tokens, scores: NDArray[Any]) -> None:
    if scores.shape[0] == len(tokens) != scores.shape[1] and abs(scores.shape[1] - len(tokens)) > 4:
        raise ValueError(
            f"the scores have shape {list(scores.shape)}, but there are {len(tokens)} tokens; "
            "transpose them to [time, classes]"
        )
    tokens.check_classes(scores.shape[1])
