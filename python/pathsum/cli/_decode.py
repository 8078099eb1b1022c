"""Turn score matrices, or audio and a Hugging Face model, into text."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from itertools import chain

from ._console import Console, UsageError, counted, some_of
from ._corpus import add_corpus_flags, check_corpus_flags, run_corpus
from ._decoder_flags import add_decoder_flags
from ._decoding import Decoding, Loaded, load
from ._error_rate import REFERENCES, Errors, errors_in, total_errors
from ._flags import positive_integer, refuse_flags
from ._job import Result, Target, Totals
from ._manifest import Manifest
from ._output_file import content_suffix, refuse_overwriting, text_output
from ._result_formats import FORMAT_OF_SUFFIX, FORMATS
from ._run_settings import FLAGS_OF_MODELS
from ._transcripts import TextsById, Transcript, files_of_transcripts
from ._tuning import Weights, tuned
from ._utterances import Pending, add_input_flags, input_files, with_pointed_files
from ._work import plan_for


def add_flags(parser: ArgumentParser) -> None:
    add_input_flags(parser)
    add_corpus_flags(parser)
    add_decoder_flags(parser, "a Hugging Face CTC model's name or folder, for audio")
    hotwords = parser.add_argument_group(
        "hotwords", 'Each may end with its boost, as in "New York :8".'
    )
    hotwords.add_argument(
        "--hotword",
        action="append",
        default=[],
        metavar="TEXT",
        help="a word or phrase to favour; repeat for more",
    )
    hotwords.add_argument("--hotwords", metavar="FILE", help="one on each line")
    output = parser.add_argument_group("the output")
    output.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    output.add_argument(
        "--format", choices=FORMATS, help="default: by the output's suffix, or text"
    )
    output.add_argument(
        "--nbest",
        type=positive_integer,
        default=1,
        metavar="N",
        help="hypotheses for each utterance",
    )
    output.add_argument(
        "--references",
        metavar="PATH",
        help="the true texts, to report error rates against (default: the manifest's)",
    )
    output.add_argument(
        "--tune", action="store_true", help="first choose --lm-weight and --word-score on them"
    )


def run(flags: Namespace, console: Console) -> None:
    flags.format = flags.format or FORMAT_OF_SUFFIX.get(content_suffix(flags.output or ""), "text")
    _check_flags(flags)
    files = input_files(flags, console)
    sources = (getattr(flags, name, None) for name in (*FLAGS_OF_MODELS, "manifest"))
    truths = [] if flags.references is None else files_of_transcripts(flags.references)
    refuse_overwriting(flags.output, chain(with_pointed_files(files), sources, truths))
    started = time.monotonic()
    if flags.manifest is None:
        totals = _decode_files(files, flags, console)
    else:
        totals = _decode_corpus(flags, console)
    failed = f"; {console.failures:,} failed" if console.failures else ""
    seconds = time.monotonic() - started
    console.note(f"Decoded {counted(totals.utterances, 'utterance')} in {seconds:.1f} s{failed}.")
    _report_errors(totals, flags, console)


def _check_flags(flags: Namespace) -> None:
    check_corpus_flags(flags)
    if flags.model is None:
        refuse_flags(flags, ["device"], "needs --model")
        if flags.format == "ctm" and flags.frame_seconds is None:
            raise UsageError(
                "CTM's times are in seconds, so it needs --frame-seconds, such as 0.02"
            )
    if flags.references is None and flags.manifest is None:
        refuse_flags(flags, ["tune"], "needs --references")
    if flags.tune:
        refuse_flags(flags, ["workers", "scheduler"], "cannot be given with --tune")


def _decode_files(files: list[str], flags: Namespace, console: Console) -> Totals:
    references = None if flags.references is None else TextsById(flags.references, None)

    def find_text(pending: Pending) -> Transcript | None:
        return None if references is None else references.get(pending.id)

    with text_output(flags.output) as output:
        job = Decoding(flags, console)
        loaded: Iterable[Loaded | Result]
        loaded = (load(each, find_text) for each in job.reader.pending(files))
        if flags.tune:
            _tune(job, loaded := list(loaded), console)
        totals = Totals()
        for result in job.results_of_loaded(loaded):
            if result.error is not None:
                console.fail(result.error)
                continue
            console.clear_progress()
            output.write(result.outputs[flags.format])
            output.flush()
            totals.add(result)
        if not totals.utterances:  # which leaves any earlier output as it was
            raise ValueError("nothing was decoded")
    if references is not None and totals.counts:
        if (unused := len(references) - totals.counts[REFERENCES]) > 0:
            console.note(f"The rates leave out {counted(unused, 'reference')} with no result.")
    elif references is not None:
        raise ValueError(
            f"no utterance has a reference: their ids are {some_of(totals.uncounted)}, and the "
            f"references' are {some_of(references.some_ids()) or 'none'}; start each line with "
            "an id"
        )
    return totals


def _decode_corpus(flags: Namespace, console: Console) -> Totals:
    manifest = Manifest(flags.manifest, flags.references, console)
    plan, job = plan_for(Decoding, flags, manifest.source), None
    if flags.tune:
        job = Decoding(flags, console)
        known = [each for each in manifest if each.text is not None and not each.fault]
        find_text = plan.text_finder(known)
        loaded = [load(plan.pending(job, each), find_text) for each in known]
        vars(flags).update(_tune(job, loaded, console)._asdict())
    return run_corpus(plan, manifest, [Target(flags.output or "-", flags.format)], console, job)


def _tune(job: Decoding, utterances: list[Loaded | Result], console: Console) -> Weights:
    """Gives the job the weights that do best on those that have a reference and can be decoded."""
    known = [
        (each.utterance.log_probs, each.reference.text)
        for each, result in zip(utterances, job.results_of_loaded(utterances), strict=True)
        if isinstance(each, Loaded) and each.reference is not None and result.error is None
    ]
    if not known:
        raise ValueError("--tune needs references, but no utterance that can be decoded has one")
    decoder, trials = job.decoder, dict[Weights, Errors]()

    def errors_at(weights: Weights) -> int:
        console.progress(f"Tuning: {counted(len(trials), 'setting')} tried")
        found = decoder.with_options(**weights._asdict()).decode(
            [scores for scores, _ in known], **job.options
        )
        trials[weights] = total_errors(
            (text, best.text) for (_, text), (best, *_) in zip(known, found, strict=True)
        )
        return trials[weights].total

    start = Weights(*(decoder.options[name] for name in Weights._fields))
    best = tuned(errors_at, start, has_lm=decoder.lm is not None or decoder.graph is not None)
    console.say(
        f"Best of {len(trials)} settings: --lm-weight {best.lm_weight:g} --word-score "
        f"{best.word_score:g}, which takes the word error rate from {trials[start].rate} to "
        f"{trials[best].rate}."
    )
    job.decoder = decoder.with_options(**best._asdict())
    return best


def _report_errors(totals: Totals, flags: Namespace, console: Console) -> None:
    if not totals.counts:
        if flags.references is not None:
            raise ValueError(
                f"{flags.references} has no text for any utterance, such as "
                f"{some_of(totals.uncounted)}; start each line with an id"
            )
        return
    if unknown := totals.utterances - totals.counts[REFERENCES]:
        console.warn(
            f"the rates leave out {counted(unknown, 'utterance')} with no reference: "
            f"{some_of(totals.uncounted)}"
        )
    console.say(f"Word error rate: {errors_in(totals.counts, 'word')}")
    console.say(f"Character error rate: {errors_in(totals.counts, 'character')}")
