"""Find when each word of a transcript is spoken, from score matrices or from audio and a model."""

import time
from argparse import ArgumentParser, Namespace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from .. import Aligner, Lexicon, Tokens
from .._prior_defaults import PRIOR_SCALE
from ._aligned import Aligned, clock_time
from ._alignment_outputs import Outputs, add_output_flags
from ._console import Console, UsageError, counted
from ._flags import (
    add_memory_limit,
    add_token_flags,
    given_tokens,
    positive_number,
    probability,
    refuse_flags,
)
from ._output_file import FileSet
from ._priors import read_log_priors
from ._transcript_sources import add_transcript_flags, read_manifest, transcript_finder
from ._utterances import (
    UtteranceReader,
    add_input_flags,
    given_model,
    input_files,
    with_pointed_files,
)

_DEFAULT_MIN_CONFIDENCE = 0.3
"""docs/benchmarks.md has the confidences of right and wrong lines that this lies between."""
_FLAGS_OF_FILES = "tokens", "model", "lexicon", "priors", "text_file", "transcripts", "manifest"


def add_flags(parser: ArgumentParser) -> None:
    add_input_flags(parser, required=False)
    add_transcript_flags(parser)
    add_token_flags(parser)
    group = parser.add_argument_group("the aligner")
    group.add_argument(
        "--model", metavar="NAME", help="a Hugging Face CTC model's name or folder, for audio"
    )
    group.add_argument("--lexicon", metavar="FILE", help="words, and the tokens of each")
    group.add_argument(
        "--unmatched",
        choices=("none", "ends", "lines"),
        default="none",
        help="where there may be speech that the transcript lacks: nowhere (the default), before "
        "and after it, or between its lines too",
    )
    group.add_argument(
        "--wildcard-score",
        type=float,
        metavar="X",
        help="added for each frame of such speech, or of a word that the tokens cannot spell",
    )
    group.add_argument(
        "--priors", metavar="FILE", help="each class's log prior, probability or count"
    )
    group.add_argument(
        "--prior-scale",
        type=positive_number,
        metavar="X",
        help=f"how much of the log priors to subtract (default: {PRIOR_SCALE})",
    )
    group.add_argument(
        "--min-confidence",
        type=probability,
        default=_DEFAULT_MIN_CONFIDENCE,
        metavar="X",
        help=f"warn of each line below this (default: {_DEFAULT_MIN_CONFIDENCE})",
    )
    add_memory_limit(parser)
    add_output_flags(parser)


def run(flags: Namespace, console: Console) -> None:
    _check_flags(flags)
    listed, find_transcript = (
        read_manifest(flags.manifest, console) if flags.manifest else ([], None)
    )
    files = input_files(flags, console) + [path for _, path in listed]
    named = (getattr(flags, name) for name in _FLAGS_OF_FILES)
    outputs = Outputs(flags, FileSet(chain(with_pointed_files(files), named)), console)
    outputs.check_room_for(len(files))
    find_transcript = find_transcript or transcript_finder(flags, outputs.protect, console)
    tokens = given_tokens(flags)
    assert tokens is not None
    aligner, log_priors = _aligner(flags, tokens), _log_priors(flags, tokens, console)

    with outputs.opened():
        model = given_model(flags)
        frame_seconds = flags.frame_seconds or (model.frame_seconds if model else None)
        started, doubtful = time.monotonic(), 0
        reader = UtteranceReader(console, tokens=tokens, kind=flags.scores, model=model)
        for count, pending in enumerate(reader.listed(listed) if listed else reader.pending(files)):
            outputs.check_room_for(count + 1)
            aligned = None
            with console.going_on_after_faults(pending.place):
                transcript = find_transcript(pending)  # before the model spends its time
                utterance = pending.load()
                alignment = aligner.align(
                    utterance.log_probs, transcript.text, log_priors=log_priors
                )
                if not alignment.words:
                    raise ValueError(f"its transcript, in {transcript.source}, has no words")
                aligned = Aligned(
                    utterance, transcript, alignment, tokens, frame_seconds, flags.min_confidence
                )
            if aligned is not None:  # a file that all share cannot go on after its own fault
                outputs.write(aligned)
                doubtful += _warn_of_doubtful_lines(aligned, console)
        if not outputs.written:  # which leaves any earlier output as it was
            raise ValueError("nothing was aligned")

    summary = (
        f"Aligned {counted(outputs.written, 'utterance')} in {time.monotonic() - started:.1f} s"
    )
    summary += f", with {counted(doubtful, 'line')} to check" if doubtful else ""
    console.note(summary + (f"; {console.failures:,} failed." if console.failures else "."))


def _check_flags(flags: Namespace) -> None:
    if bool(flags.inputs) == bool(flags.manifest):
        raise UsageError("give either INPUT or --manifest, which lists the inputs")
    if flags.model is None:
        refuse_flags(flags, ["device"], "needs --model")
        if flags.tokens is None:
            raise UsageError("give --tokens for scores, or --model for audio")
    if flags.priors is None:
        refuse_flags(flags, ["prior_scale"], "needs --priors")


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
    lines = list(filter(aligned.is_doubtful, aligned.lines))
    for line in lines:
        when = f"frame {line.start}"
        if aligned.frame_seconds is not None:
            when = clock_time(aligned.seconds(line.start))
        text = line.text if len(line.text) <= 60 else f"{line.text[:57]}..."
        console.warn(
            f"{aligned.transcript.source}:{line.number}: confidence {line.confidence:.2f} at "
            f"{when} of {aligned.utterance.id}: {text!r}"
        )
    return len(lines)
