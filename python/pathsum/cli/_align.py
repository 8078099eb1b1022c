"""Find when each word of a transcript is spoken, from score matrices or from audio and a model."""

import time
from argparse import ArgumentParser, Namespace
from itertools import chain

from .._prior_defaults import PRIOR_SCALE
from ._aligning import DOUBTFUL_LINES, Aligning
from ._alignment_outputs import Outputs, add_output_flags
from ._console import Console, UsageError, counted
from ._corpus import add_corpus_flags, check_corpus_flags, run_corpus
from ._flags import add_memory_limit, add_token_flags, positive_number, probability, refuse_flags
from ._job import Totals
from ._manifest import Manifest
from ._output_file import FileSet
from ._run_settings import FLAGS_OF_MODELS
from ._transcript_sources import add_transcript_flags, transcript_finder
from ._utterances import add_input_flags, input_files, with_pointed_files
from ._work import plan_for

_DEFAULT_MIN_CONFIDENCE = 0.3
"""docs/benchmarks.md has the confidences of right and wrong lines that this lies between."""
_FLAGS_OF_FILES = *FLAGS_OF_MODELS, "text_file", "transcripts", "manifest"


def add_flags(parser: ArgumentParser) -> None:
    add_input_flags(parser)
    add_corpus_flags(parser)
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
    files = input_files(flags, console)
    named = (getattr(flags, name, None) for name in _FLAGS_OF_FILES)
    outputs = Outputs(flags, FileSet(chain(with_pointed_files(files), named)), console)
    flags.format = sorted({target.format for target in outputs.targets})
    started = time.monotonic()
    if flags.manifest is None:
        totals = _align_files(files, outputs, flags, console)
    else:
        totals = _align_corpus(outputs, flags, console)
    seconds, doubtful = time.monotonic() - started, totals.counts[DOUBTFUL_LINES]
    summary = f"Aligned {counted(totals.utterances, 'utterance')} in {seconds:.1f} s"
    summary += f", with {counted(doubtful, 'line')} to check" if doubtful else ""
    console.note(summary + (f"; {console.failures:,} failed." if console.failures else "."))


def _check_flags(flags: Namespace) -> None:
    check_corpus_flags(flags)
    if flags.manifest is not None:
        refuse_flags(flags, ["text", "text_file"], "cannot be given with --manifest")
    if flags.model is None:
        refuse_flags(flags, ["device"], "needs --model")
        if flags.tokens is None:
            raise UsageError("give --tokens for scores, or --model for audio")
    if flags.priors is None:
        refuse_flags(flags, ["prior_scale"], "needs --priors")


def _align_files(files: list[str], outputs: Outputs, flags: Namespace, console: Console) -> Totals:
    outputs.check_room_for(len(files))
    find_transcript, totals = transcript_finder(flags, outputs.protect, console), Totals()
    job = Aligning(flags, console)
    with outputs.opened():
        for count, result in enumerate(job.results(job.reader.pending(files), find_transcript), 1):
            outputs.check_room_for(count)
            if result.error is None:
                outputs.write(result)
                totals.add(result)
            else:
                console.fail(result.error)
        if not totals.utterances:  # which leaves any earlier output as it was
            raise ValueError("nothing was aligned")
    return totals


def _align_corpus(outputs: Outputs, flags: Namespace, console: Console) -> Totals:
    manifest = Manifest(flags.manifest, flags.transcripts, console)
    if not manifest.has_texts:
        raise ValueError(
            f"{flags.manifest} has no texts; give it a column named 'text', or give --transcripts"
        )
    outputs.check_room_for(len(manifest))
    return run_corpus(
        plan_for(Aligning, flags, manifest.source), manifest, outputs.targets, console
    )
