"""An utterance's hypotheses as lines of text, JSON or CTM."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from .. import Hypothesis
from ._utterances import Utterance, as_id

FORMATS = ("text", "jsonl", "ctm")
FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".json": "jsonl", ".ctm": "ctm"}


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
            for word in hypothesis.words:
                start, duration = (
                    word.start * frame_seconds,
                    (word.end - word.start) * frame_seconds,
                )
                yield f"{id} 1 {start:.3f} {duration:.3f} {as_id(word.word)} {word.confidence:.3f}"


def _number(value: float) -> float | None:
    """JSON has no infinity."""
    return round(value, 6) if math.isfinite(value) else None


def _json_line(
    utterance: Utterance, rank: int, hypothesis: Hypothesis, frame_seconds: float | None
) -> str:
    words = []
    for word in hypothesis.words:
        span: dict[str, Any] = {"word": word.word, "start_frame": word.start, "end_frame": word.end}
        if frame_seconds is not None:
            span |= {
                "start": _number(word.start * frame_seconds),
                "end": _number(word.end * frame_seconds),
            }
        words.append(span | {"confidence": _number(word.confidence)})
    record = {
        "id": utterance.id,
        "file": utterance.path,
        "rank": rank,
        "text": hypothesis.text,
        "score": _number(hypothesis.score),
        "acoustic_score": _number(hypothesis.acoustic_score),
        "lm_score": _number(hypothesis.lm_score),
        "complete": hypothesis.complete,
        "beam_tightened": hypothesis.beam_tightened,
        "words": words,
    }
    return json.dumps(record, ensure_ascii=False)
