"""An alignment as a Praat TextGrid, in its long form, with tiers of lines, words and tokens."""

from collections.abc import Iterator, Sequence

from ._aligned import Aligned
from ._result_formats import Span


def _bounds(indent: int, start: float, end: float) -> Iterator[str]:
    """With no exponents, which some readers lack."""
    for name, seconds in ("xmin", start), ("xmax", end):
        yield " " * indent + f"{name} = {seconds:.9f}".rstrip("0").rstrip(".") + " "


def _intervals(
    aligned: Aligned, spans: Sequence[tuple[str, Span]]
) -> Iterator[tuple[str, float, float]]:
    """A tier has no gaps, so those between spans get empty intervals."""
    done = 0.0
    for text, span in spans:
        if (start := aligned.seconds(span.start)) > done:
            yield "", done, start
        yield text, start, (done := aligned.seconds(span.end))
    if aligned.total_seconds - done > 1e-6:
        yield "", done, aligned.total_seconds


def textgrid(aligned: Aligned) -> Iterator[str]:
    tiers: dict[str, Sequence[tuple[str, Span]]] = {
        "lines": [(line.text, line) for line in aligned.lines],
        "words": [(word.word, word) for word in aligned.alignment.words],
        "tokens": [(aligned.tokens[span.token], span) for span in aligned.spoken_tokens],
    }
    yield from ('File type = "ooTextFile"', 'Object class = "TextGrid"', "")
    yield from _bounds(0, 0, aligned.total_seconds)
    yield from ("tiers? <exists> ", f"size = {len(tiers)} ", "item []: ")
    for tier, (name, spans) in enumerate(tiers.items(), 1):
        intervals = list(_intervals(aligned, spans))
        yield f"    item [{tier}]:"
        yield '        class = "IntervalTier" '
        yield f'        name = "{name}" '
        yield from _bounds(8, 0, aligned.total_seconds)
        yield f"        intervals: size = {len(intervals)} "
        for number, (text, start, end) in enumerate(intervals, 1):
            yield f"        intervals [{number}]:"
            yield from _bounds(12, start, end)
            quoted = text.replace('"', '""')
            yield f'            text = "{quoted}" '
