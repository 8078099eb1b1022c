"""The formats that `pathsum align` writes."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ._aligned import Aligned
from ._alignment_picture import picture
from ._result_formats import ctm_line, json_number, json_source, json_span
from ._subtitles import srt, webvtt
from ._textgrid import textgrid

_JSON_VERSION = 1


class Format(NamedTuple):
    suffix: str
    lines: Callable[[Aligned], Iterable[str]]
    holds_many: bool = False
    """Whether one file can have several utterances."""
    needs_seconds: bool = True


def _json(aligned: Aligned) -> Iterator[str]:
    alignment, seconds = aligned.alignment, aligned.frame_seconds
    record = {
        "version": _JSON_VERSION,
        "id": aligned.utterance.id,
        **json_source(aligned.utterance),
        "frames": aligned.frames,
        "score": json_number(alignment.score),
        "lines": [
            {"text": line.text, "line": line.number} | json_span(line, seconds)
            for line in aligned.lines
        ],
        "words": [
            {"word": word.word, "line": line.number} | json_span(word, seconds)
            for line in aligned.lines
            for word in line.words
        ],
        "tokens": [
            {"token": aligned.tokens[span.token], "duration_frames": frames}
            | json_span(span, seconds)
            for span, frames in zip(alignment.tokens, alignment.durations.tolist(), strict=True)
        ],
    }
    yield json.dumps(record, ensure_ascii=False)


def _ctm(aligned: Aligned) -> Iterator[str]:
    assert aligned.frame_seconds is not None
    for word in aligned.alignment.words:
        yield ctm_line(aligned.utterance.id, word, aligned.frame_seconds)


FORMATS = {
    "jsonl": Format(".jsonl", _json, holds_many=True, needs_seconds=False),
    "json": Format(".json", _json, needs_seconds=False),
    "ctm": Format(".ctm", _ctm, holds_many=True),
    "textgrid": Format(".TextGrid", textgrid),
    "srt": Format(".srt", srt),
    "vtt": Format(".vtt", webvtt),
    "svg": Format(".svg", picture, needs_seconds=False),
}
