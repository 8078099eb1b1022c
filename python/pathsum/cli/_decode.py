"""Turn score matrices, or audio and a Hugging Face model, into text."""

import re
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from .. import Decoder, Hypothesis, Tokens
from ._acoustic_model import model_folder
from ._console import FAULTS, Console, UsageError, counted, some_of
from ._decoder_flags import add_decoder_flags, given_decoder
from ._error_rate import Errors, total_errors
from ._flags import positive_integer, refuse_flags
from ._output_file import content_suffix, refuse_overwriting, text_output
from ._result_formats import FORMAT_OF_SUFFIX, FORMATS, result_lines
from ._text import lines_of
from ._transcripts import files_of_transcripts, read_transcripts
from ._tuning import Weights, tuned
from ._utterances import (
    Utterance,
    UtteranceReader,
    add_input_flags,
    given_model,
    input_files,
    with_pointed_files,
)

_BATCH_UTTERANCES = 32
_BATCH_SCORES = 1 << 24
_BATCH_SECONDS = 1.0
"""The longest that results wait for later utterances to be read."""
_DEFAULT_BOOST = 6.0

Decoded = tuple[Utterance, list[Hypothesis]]


def add_flags(parser: ArgumentParser) -> None:
    add_input_flags(parser)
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
        "--references", metavar="PATH", help="the true texts, to report error rates against"
    )
    output.add_argument(
        "--tune", action="store_true", help="first choose --lm-weight and --word-score on them"
    )


def run(flags: Namespace, console: Console) -> None:
    form = flags.format or FORMAT_OF_SUFFIX.get(content_suffix(flags.output or ""), "text")
    _check_flags(flags, form)
    files = input_files(flags, console)
    named = "decoder", "tokens", "model", "lexicon", "lm", "graph", "words", "hotwords"
    sources = (getattr(flags, name) for name in named)
    truths = [] if flags.references is None else files_of_transcripts(flags.references)
    refuse_overwriting(flags.output, chain(with_pointed_files(files), sources, truths))
    references = None if flags.references is None else read_transcripts(flags.references)
    options = {"hotwords": _hotwords(flags), "threads": flags.threads}

    with text_output(flags.output) as output:
        decoder, model = given_decoder(flags), given_model(flags)
        if model is not None and flags.decoder is not None:
            _compare_tokens(decoder, flags, console)
        if form != "text" and decoder.tokens is None:
            console.warn("without --tokens, words are cut where the graph outputs them, often late")
        decoder.stream(options["hotwords"])  # a bad hotword is not each utterance's fault
        frame_seconds = flags.frame_seconds or (model.frame_seconds if model else None)
        started = time.monotonic()
        reader = UtteranceReader(console, tokens=decoder.tokens, kind=flags.scores, model=model)
        utterances: Iterable[Utterance] = reader.read(files)
        if references is not None and flags.tune:
            utterances = list(utterances)
            decoder = _tuned(decoder, utterances, references, options, console)

        texts = []
        for utterance, hypotheses in _decoded(
            decoder, utterances, options | {"nbest": flags.nbest}, console
        ):
            console.clear_progress()
            lines = result_lines(
                form, utterance, hypotheses, is_nbest=flags.nbest > 1, frame_seconds=frame_seconds
            )
            output.writelines(f"{line}\n" for line in lines)
            output.flush()
            _warn_of_limits(utterance, hypotheses[0], console)
            texts.append((utterance.id, hypotheses[0].text))
        if not texts:  # which leaves any earlier output as it was
            raise ValueError("nothing was decoded")

    failed = f"; {console.failures:,} failed" if console.failures else ""
    seconds = time.monotonic() - started
    console.note(f"Decoded {counted(len(texts), 'utterance')} in {seconds:.1f} s{failed}.")
    if references is not None:
        _report_errors(texts, references, console)


def _check_flags(flags: Namespace, form: str) -> None:
    if flags.model is None:
        refuse_flags(flags, ["device"], "needs --model")
        if form == "ctm" and flags.frame_seconds is None:
            raise UsageError(
                "CTM's times are in seconds, so it needs --frame-seconds, such as 0.02"
            )
    if flags.references is None:
        refuse_flags(flags, ["tune"], "needs --references")


def _compare_tokens(decoder: Decoder, flags: Namespace, console: Console) -> None:
    try:
        theirs = Tokens.read(model_folder(flags.model))
    except ValueError:
        return  # which may be why the decoder was given a list of its own
    if decoder.tokens is not None and decoder.tokens.symbols != theirs.symbols:
        console.warn(f"{flags.decoder} was compiled for other tokens than {flags.model}'s")


def _hotwords(flags: Namespace) -> dict[str, float] | None:
    entries = list(flags.hotword)
    if flags.hotwords is not None:
        with lines_of(flags.hotwords) as lines:
            entries += [line for _, line in lines]
    boosts = {}
    for entry in entries:
        found = re.fullmatch(r"(.*\S)(?:\s+:|\s*\t)\s*([-+]?(?:\d+[.,]?\d*|\.\d+))", entry.strip())
        text, boost = (
            (found[1], float(found[2].replace(",", "."))) if found else (entry, _DEFAULT_BOOST)
        )
        boosts[" ".join(text.split())] = boost
    return boosts or None


def _batches(utterances: Iterable[Utterance]) -> Iterator[list[Utterance]]:
    batch: list[Utterance] = []
    started = time.monotonic()
    for utterance in utterances:
        batch.append(utterance)
        is_full = (
            len(batch) == _BATCH_UTTERANCES
            or sum(each.log_probs.size for each in batch) > _BATCH_SCORES
        )
        if is_full or time.monotonic() - started > _BATCH_SECONDS:
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch


def _decoded(
    decoder: Decoder, utterances: Iterable[Utterance], options: dict[str, Any], console: Console
) -> Iterator[Decoded]:
    for batch in _batches(utterances):
        try:
            results = decoder.decode([each.log_probs for each in batch], **options)
        except FAULTS:
            for utterance in batch:  # to find whose fault it was
                with console.going_on_after_faults(utterance.place):
                    yield utterance, decoder.decode([utterance.log_probs], **options)[0]
        else:
            yield from zip(batch, results, strict=True)


def _warn_of_limits(utterance: Utterance, best: Hypothesis, console: Console) -> None:
    if not best.complete:
        console.warn(
            f"{utterance.place}: no path that the beam kept could end, so the text is partial"
        )
    if best.beam_tightened:
        console.warn(f"{utterance.place}: --memory-limit narrowed the search")


def _tuned(
    decoder: Decoder,
    utterances: list[Utterance],
    references: dict[str, str],
    options: dict[str, Any],
    console: Console,
) -> Decoder:
    """Those of `utterances` that cannot be decoded are reported, and taken out of the list."""
    utterances[:] = [utterance for utterance, _ in _decoded(decoder, utterances, options, console)]
    _check_some_match([each.id for each in utterances], references)
    known = [each for each in utterances if each.id in references]
    trials: dict[Weights, Errors] = {}

    def errors_at(weights: Weights) -> int:
        console.progress(f"Tuning: {counted(len(trials), 'setting')} tried")
        found = decoder.with_options(**weights._asdict()).decode(
            [each.log_probs for each in known], **options
        )
        trials[weights] = total_errors(
            (references[each.id], best.text) for each, (best, *_) in zip(known, found, strict=True)
        )
        return trials[weights].total

    start = Weights(*(decoder.options[name] for name in Weights._fields))
    best = tuned(errors_at, start, has_lm=decoder.lm is not None or decoder.graph is not None)
    console.say(
        f"Best of {len(trials)} settings: --lm-weight {best.lm_weight:g} --word-score "
        f"{best.word_score:g}, which takes the word error rate from {trials[start].rate} to "
        f"{trials[best].rate}."
    )
    return decoder.with_options(**best._asdict())


def _check_some_match(ids: Sequence[str], references: dict[str, str]) -> None:
    if references.keys().isdisjoint(ids):
        raise ValueError(
            f"no utterance has a reference: their ids are {some_of(list(ids)) or 'none'}, and the "
            f"references' are {some_of(list(references)) or 'none'}; start each line with an id"
        )


def _report_errors(
    texts: list[tuple[str, str]], references: dict[str, str], console: Console
) -> None:
    ids = [id for id, _ in texts]
    _check_some_match(ids, references)
    if unknown := [id for id in ids if id not in references]:
        console.warn(
            f"the rates leave out {counted(len(unknown), 'utterance')} with no reference: "
            f"{some_of(unknown)}"
        )
    if unused := sorted(references.keys() - ids):
        console.note(
            f"The rates leave out {counted(len(unused), 'reference')} with no utterance: "
            f"{some_of(unused)}"
        )
    pairs = [(references[id], text) for id, text in texts if id in references]
    console.say(f"Word error rate: {total_errors(pairs)}")
    console.say(f"Character error rate: {total_errors(pairs, of_characters=True)}")
