"""What `pathsum decode` does to each utterance."""

import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import Hypothesis, Tokens
from ._acoustic_model import model_folder
from ._console import FAULTS, Console
from ._decoder_flags import given_decoder
from ._error_rate import error_counts
from ._hotword_file import given_hotwords
from ._job import Finder, Result, as_text
from ._result_formats import result_lines
from ._transcripts import Transcript
from ._utterances import Pending, Utterance, UtteranceReader, given_model

_BATCH_UTTERANCES = 32
_BATCH_SCORES = 1 << 24
_BATCH_SECONDS = 1.0
"""The longest that results wait for later utterances to be read."""


class Loaded(NamedTuple):
    utterance: Utterance
    reference: Transcript | None


class Decoding:
    """A `Job`. `flags.format` must have been settled."""

    def __init__(self, flags: Namespace, console: Console) -> None:
        self._flags, self._console = flags, console
        self.options = {
            "hotwords": given_hotwords(flags.hotword, flags.hotwords),
            "threads": flags.threads,
        }
        self.decoder, model = given_decoder(flags), given_model(flags)
        tokens = self.decoder.tokens
        if model is not None and flags.decoder is not None and tokens is not None:
            _compare_tokens(tokens, flags, console)
        if flags.format != "text" and tokens is None:
            console.warn("without --tokens, words are cut where the graph outputs them, often late")
        self.decoder.stream(self.options["hotwords"])  # a bad hotword is not each utterance's fault
        self.reader = UtteranceReader(
            console,
            tokens=tokens,
            kind=flags.scores,
            model=model,
            frame_seconds=flags.frame_seconds,
        )

    def results(self, utterances: Iterable[Pending], find_text: Finder) -> Iterator[Result]:
        return self.results_of_loaded(load(each, find_text) for each in utterances)

    def results_of_loaded(self, utterances: Iterable[Loaded | Result]) -> Iterator[Result]:
        for batch in _batches(utterances):
            decoded = iter(self._decoded([each for each in batch if isinstance(each, Loaded)]))
            yield from (next(decoded) if isinstance(each, Loaded) else each for each in batch)

    def _decoded(self, batch: list[Loaded]) -> list[Result]:
        scores = [each.utterance.log_probs for each in batch]
        try:
            found = (
                self.decoder.decode(scores, nbest=self._flags.nbest, **self.options)
                if batch
                else []
            )
        except FAULTS as error:
            if len(batch) > 1:  # to find whose fault it was
                return [self._decoded([each])[0] for each in batch]
            return [Result.failure(each.id, each.place, error) for each, _ in batch]
        return [self._result(*pair) for pair in zip(batch, found, strict=True)]

    def _result(self, loaded: Loaded, hypotheses: list[Hypothesis]) -> Result:
        (utterance, reference), best, form = loaded, hypotheses[0], self._flags.format
        if not best.complete:
            self._console.warn(
                f"{utterance.place}: no path that the beam kept could end, so the text is partial"
            )
        if best.beam_tightened:
            self._console.warn(f"{utterance.place}: --memory-limit narrowed the search")
        lines = result_lines(
            form,
            utterance,
            hypotheses,
            is_nbest=self._flags.nbest > 1,
            frame_seconds=self.reader.frame_seconds,
        )
        counts = {} if reference is None else error_counts(reference.text, best.text)
        return Result(utterance.id, {form: as_text(lines)}, counts)


def load(pending: Pending, find_text: Finder) -> Loaded | Result:
    """Or else its failure."""
    try:
        reference = find_text(pending)
        return Loaded(pending.load(), reference)
    except FAULTS as error:
        return Result.failure(pending.id, pending.place, error)


def _batches(utterances: Iterable[Loaded | Result]) -> Iterator[list[Loaded | Result]]:
    batch: list[Loaded | Result] = []
    started, scores = time.monotonic(), 0
    for each in utterances:
        batch.append(each)
        scores += each.utterance.log_probs.size if isinstance(each, Loaded) else 0
        is_full = len(batch) == _BATCH_UTTERANCES or scores > _BATCH_SCORES
        if is_full or time.monotonic() - started > _BATCH_SECONDS:
            yield batch
            batch, started, scores = [], time.monotonic(), 0
    if batch:
        yield batch


def _compare_tokens(tokens: Tokens, flags: Namespace, console: Console) -> None:
    try:
        theirs = Tokens.read(model_folder(flags.model))
    except ValueError:
        return  # which may be why the decoder was given a list of its own
    if tokens.symbols != theirs.symbols:
        console.warn(f"{flags.decoder} was compiled for other tokens than {flags.model}'s")
