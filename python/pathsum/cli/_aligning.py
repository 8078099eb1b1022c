"""What `pathsum align` does to each utterance."""

from argparse import Namespace
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from .. import Aligner, Lexicon, Tokens
from .._prior_defaults import PRIOR_SCALE
from ._aligned import Aligned, clock_time
from ._alignment_formats import FORMATS
from ._console import FAULTS, Console
from ._flags import given_tokens
from ._job import Finder, Result, as_text
from ._priors import read_log_priors
from ._transcript_sources import plain
from ._utterances import Pending, UtteranceReader, given_model

DOUBTFUL_LINES = "doubtful_lines"
"""The name of a result's count."""


class Aligning:
    """A `Job`. `flags.format` must list every output's format."""

    def __init__(self, flags: Namespace, console: Console) -> None:
        self._flags, self._console = flags, console
        tokens = given_tokens(flags)
        assert tokens is not None
        self._tokens, self._aligner = tokens, _aligner(flags, tokens)
        self._log_priors = _log_priors(flags, tokens, console)
        self.reader = UtteranceReader(
            console,
            tokens=tokens,
            kind=flags.scores,
            model=given_model(flags),
            frame_seconds=flags.frame_seconds,
        )

    def results(self, utterances: Iterable[Pending], find_text: Finder) -> Iterator[Result]:
        for pending in utterances:
            try:
                aligned = self._aligned(pending, find_text)
                outputs = {
                    name: as_text(FORMATS[name].lines(aligned)) for name in self._flags.format
                }
            except FAULTS as error:
                yield Result.failure(pending.id, pending.place, error)
            else:
                doubtful = _warn_of_doubtful_lines(aligned, self._console)
                yield Result(pending.id, outputs, {DOUBTFUL_LINES: doubtful} if doubtful else {})

    def _aligned(self, pending: Pending, find_text: Finder) -> Aligned:
        if (transcript := find_text(pending)) is None:  # before the model spends its time
            raise ValueError(f"there is no text for {pending.id}")
        text = plain(transcript).text
        utterance = pending.load()
        alignment = self._aligner.align(utterance.log_probs, text, log_priors=self._log_priors)
        if not alignment.words:
            raise ValueError(f"its transcript, in {transcript.source}, has no words")
        seconds, least = self.reader.frame_seconds, self._flags.min_confidence
        return Aligned(utterance, transcript, alignment, self._tokens, seconds, least)


def _aligner(flags: Namespace, tokens: Tokens) -> Aligner:
    lexicon = None
    if flags.lexicon is not None:
        lexicon = Lexicon.read(flags.lexicon, tokens, memory_limit=flags.memory_limit)
    options = {
        option: value
        for option in ("unmatched", "wildcard_score", "memory_limit", "threads")
        if (value := getattr(flags, option)) is not None
    }
    return Aligner(tokens, lexicon=lexicon, **options)


def _log_priors(flags: Namespace, tokens: Tokens, console: Console) -> NDArray[np.float64] | None:
    if flags.priors is None:
        return None
    scale: float = flags.prior_scale or PRIOR_SCALE
    return scale * read_log_priors(flags.priors, len(tokens), console)


def _warn_of_doubtful_lines(aligned: Aligned, console: Console) -> int:
    """Returns their number."""
    transcript, lines = aligned.transcript, list(filter(aligned.is_doubtful, aligned.lines))
    for line in lines:
        when = f"frame {line.start}"
        if aligned.frame_seconds is not None:
            when = clock_time(aligned.seconds(line.start))
        text = line.text if len(line.text) <= 60 else f"{line.text[:57]}..."
        console.warn(
            f"{transcript.source}:{transcript.row or line.number}: confidence "
            f"{line.confidence:.2f} at {when} of {aligned.utterance.id}: {text!r}"
        )
    return len(lines)
