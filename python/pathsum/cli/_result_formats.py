"""An utterance's hypotheses as lines of text, JSON or CTM."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from .. import Hypothesis, WordSpan
from ._utterances import Utterance, as_id

FORMATS = ("text", "jsonl", "ctm")
FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".json": "jsonl", ".ctm": "ctm"}


class Span(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def confidence(self) -> float: ...


def result_lines(
    form: str,
    utterance: Utterance,
    hypotheses: Sequence[Hypothesis],
    *,
    is_nbest: bool,
    frame_seconds: float | None,
) -> Iterator[str]:
    for rank, hypothesis in enumerate(hypotheses, 1):
        id = f"{utterance.id}-{rank}" if is_nbest else utterance.id
        if form == "text":
            yield f"{id}\t{' '.join(hypothesis.text.split())}"
        elif form == "jsonl":
            yield _json_line(utterance, rank, hypothesis, frame_seconds)
        else:
            assert frame_seconds is not None
            yield from (ctm_line(id, word, frame_seconds) for word in hypothesis.words)


def ctm_line(id: str, word: WordSpan, frame_seconds: float) -> str:
    start, duration = word.start * frame_seconds, (word.end - word.start) * frame_seconds
    return f"{id} 1 {start:.3f} {duration:.3f} {as_id(word.word)} {word.confidence:.3f}"


def json_number(value: float) -> float | None:
    """JSON has no infinity."""
    return round(value, 6) if math.isfinite(value) else None


def json_source(utterance: Utterance) -> dict[str, Any]:
    """Times count from the offset."""
    return {"file": utterance.path} | ({"offset": utterance.offset} if utterance.offset else {})


def json_span(span: Span, frame_seconds: float | None) -> dict[str, Any]:
    fields: dict[str, Any] = {"start_frame": span.start, "end_frame": span.end}
    if frame_seconds is not None:
        fields["start"] = json_number(span.start * frame_seconds)
        fields["end"] = json_number(span.end * frame_seconds)
    return fields | {"confidence": json_number(span.confidence)}


def _json_line(
    utterance: Utterance, rank: int, hypothesis: Hypothesis, frame_seconds: float | None
) -> str:
    record = {
        "id": utterance.id,
        **json_source(utterance),
        "rank": rank,
        "text": hypothesis.text,
        "score": json_number(hypothesis.score),
        "acoustic_score": json_number(hypothesis.acoustic_score),
        "lm_score": json_number(hypothesis.lm_score),
        "complete": hypothesis.complete,
        "beam_tightened": hypothesis.beam_tightened,
        "words": [
            {"word": each.word} | json_span(each, frame_seconds) for each in hypothesis.words
        ],
    }
    return json.dumps(record, ensure_ascii=False)
