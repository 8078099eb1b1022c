"""From the files on the command line to named log-probabilities."""

import os
import re
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import Tokens
from . import _audio, _kaldi, _score_files
from ._acoustic_model import AcousticModel
from ._console import Console, counted
from ._flags import positive_number
from ._output_file import content_suffix
from ._score_files import Form, Stored, form_of, stored_utterances
from ._score_kinds import KINDS, Matrix, checked, kind_of, log_probabilities
from ._text import head_of, numbered_lines, opened


class Utterance(NamedTuple):
    id: str
    """It has no spaces, since they divide the fields of text and CTM."""
    path: str
    place: str
    """For messages."""
    log_probs: Matrix


class _ModelLogits(np.ndarray[Any, Any]):
    """Marks scores whose kind is known, whatever --scores says of the files."""


def add_input_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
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


def as_id(name: str) -> str:
    return re.sub(r"\s", "_", name) or "_"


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


def _file_ids(files: list[str]) -> dict[str, str]:
    """Each file's name without its suffix or, where those clash, its path."""
    stems = {path: Path(re.sub(r"(?i)\.gz$", "", path)).stem for path in files}
    uses = Counter(stems.values())
    return {path: stem if uses[stem] == 1 else path for path, stem in stems.items()}


def is_script(path: str | Path, head: bytes) -> bool:
    return content_suffix(path) == ".scp" or form_of(head) is Form.KALDI_SCRIPT


class UtteranceReader:
    """Reports each file or utterance that cannot be read, and goes on."""

    def __init__(
        self,
        console: Console,
        *,
        tokens: Tokens | None = None,
        kind: str | None = None,
        model: AcousticModel | None = None,
        says_kinds: bool = True,
    ) -> None:
        self._console, self._tokens, self._kind, self._model = console, tokens, kind, model
        self._says_kinds = says_kinds
        self.kinds_found: list[str] = []
        self._ids: set[str] = set()
        self._status = ""

    def read(self, files: list[str]) -> Iterator[Utterance]:
        names, started = _file_ids(files), time.monotonic()
        for done, path in enumerate(files):
            with self._console.going_on_after_faults(path), opened(path) as file:
                for stored in self._stored(path, file):
                    seconds = (time.monotonic() - started) * (len(files) - done) / max(done, 1)
                    self._status = f"File {done + 1:,} of {len(files):,}: "
                    self._status += f"{counted(len(self._ids), 'utterance')} done"
                    self._status += f", about {seconds:,.0f} s to go" if done else ""
                    self._console.progress(self._status)
                    yield from self._utterance(path, names[path], stored)

    def _utterance(self, path: str, file_id: str, stored: Stored) -> Iterator[Utterance]:
        id = file_id if stored.key is None else stored.key
        id = as_id(id if stored.position is None else f"{id}-{stored.position}")
        place = path if stored.key is None and stored.position is None else f"{path}: {id}"
        with self._console.going_on_after_faults(place):
            log_probs = self._log_probs(stored.load(), place)
            if id in self._ids:
                self._console.warn(f"{place}: an earlier utterance is named {id} too")
            self._ids.add(id)
            yield Utterance(id, path, place, log_probs)

    def _stored(
        self, path: str | Path, file: IO[bytes], *, follow: bool = True
    ) -> Iterator[Stored]:
        head = head_of(file)
        if not head:
            raise ValueError("the file is empty")
        if _audio.is_audio(head):
            yield Stored(None, None, partial(self._model_scores, path, file))
        elif follow and is_script(path, head):
            for _, line in numbered_lines(file):
                key, location = [*line.strip().split(maxsplit=1), ""][:2]
                yield Stored(key, None, partial(self._pointed_at, location, Path(path)))
        elif content_suffix(path) in _audio.SUFFIXES:
            raise ValueError("it is named as audio, but does not start as any known audio does")
        else:
            yield from stored_utterances(file)

    def _pointed_at(self, text: str, script: Path) -> NDArray[Any]:
        path, offset, part = _kaldi.parse_location(text, script)
        with opened(path) as file:
            if offset is not None:
                matrix = _kaldi.matrix_at(file, offset)
            else:
                matrices = [stored.load() for stored in self._stored(path, file, follow=False)]
                if len(matrices) != 1:
                    raise ValueError(f"{path} has {len(matrices)} matrices; give path:offset")
                [matrix] = matrices
        for axis, size in zip(part, matrix.shape, strict=False):
            if not axis.start < (axis.stop or size) <= size:
                raise ValueError(f"{text} is not within a matrix of shape {list(matrix.shape)}")
        return matrix[part]

    def _model_scores(self, path: str | Path, file: IO[bytes]) -> NDArray[Any]:
        if self._model is None:
            raise ValueError("this is audio, which needs --model")
        samples = _audio.read_audio(file, path, self._model.rate)
        logits = self._model.logits(
            samples, lambda done: self._console.progress(f"{self._status}; {done:.0%} of this one")
        )
        return logits.view(_ModelLogits)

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
                    "frame; --scores overrides this."
                )
        return log_probabilities(matrix, kind)


def _check_classes(tokens: Tokens, scores: NDArray[Any]) -> None:
    if scores.shape[0] == len(tokens) != scores.shape[1] and abs(scores.shape[1] - len(tokens)) > 4:
        raise ValueError(
            f"the scores have shape {list(scores.shape)}, but there are {len(tokens)} tokens; "
            "transpose them to [time, classes]"
        )
    tokens.check_classes(scores.shape[1])
