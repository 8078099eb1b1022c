"""An alignment as SVG: strips of words, over the waveform if there is one, or else the scores."""

import itertools
import math
import re
from collections.abc import Iterator
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray

from .. import WordSpan
from ._aligned import Aligned, clock_time

# In pixels.
_WIDTH = 1200
_LEFT = 70
_TITLE_HEIGHT = 36
_LANE_HEIGHT = 16
_WORDS_HEIGHT = 2 * _LANE_HEIGHT + 4
_WAVE_HEIGHT = 80
_CLASS_HEIGHT = 10
_AXIS_HEIGHT = 36
_LETTER_WIDTH = 8

_MOST_CLASSES = 32
_SHADES = 10
_INK, _WORD_COLOUR, _DOUBT_COLOUR, _PATH_COLOUR = "#234", "#28c", "#d22", "#e80"
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def _escaped(text: str) -> str:
    return escape(_NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text))


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{attributes}>{_escaped(text)}</text>'


def _frame_width(words: tuple[WordSpan, ...]) -> float:
    """So that a typical word has room for its letters."""
    widths = [_LETTER_WIDTH * len(word.word) / (word.end - word.start) for word in words]
    return float(np.clip(1.2 * np.median(widths or [0]), 1, 40))


def _runs(is_set: NDArray[np.bool_]) -> str:
    """Path data: a stroke over each run in [row, frame], for a group scaled to those units."""
    rows, edges = np.nonzero(np.diff(is_set, axis=1, prepend=False, append=False))
    return "".join(
        f"M{start} {row + 0.5:g}H{end}"
        for row, start, end in zip(rows[::2], edges[::2], edges[1::2], strict=True)
    )


class _Picture:
    def __init__(self, aligned: Aligned) -> None:
        self._aligned = aligned
        self._scale = _frame_width(aligned.alignment.words)
        self._strip_frames = int(_WIDTH / self._scale)
        waveform = aligned.utterance.waveform
        self._peaks = None if waveform is None else waveform.peaks / (waveform.peaks.max() or 1)
        self._classes = min(len(aligned.tokens), _MOST_CLASSES)
        self._body_height = self._classes * _CLASS_HEIGHT if waveform is None else _WAVE_HEIGHT

    def lines(self) -> Iterator[str]:
        aligned, size = self._aligned, self._strip_frames
        words: list[list[tuple[WordSpan, bool]]] = [[] for _ in range(0, aligned.frames, size)]
        for line in aligned.lines:
            for word in line.words:
                for strip in range(word.start // size, (word.end - 1) // size + 1):
                    words[strip].append((word, aligned.is_doubtful(line)))
        pitch = _WORDS_HEIGHT + self._body_height + _AXIS_HEIGHT
        width = math.ceil(2 * _LEFT + min(size, aligned.frames) * self._scale)
        height = _TITLE_HEIGHT + len(words) * pitch
        yield (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{_INK}">'
        )
        yield f'<rect width="{width}" height="{height}" fill="white"/>'
        yield _text(_LEFT, 20, aligned.utterance.id, ' font-weight="bold"')
        for strip, own_words in enumerate(words):
            frames = range(strip * size, min((strip + 1) * size, aligned.frames))
            yield f'<g transform="translate({_LEFT} {_TITLE_HEIGHT + strip * pitch})">'
            yield from self._words(frames, own_words)
            yield from self._scores(frames) if self._peaks is None else self._wave(frames)
            yield from self._axis(frames)
            yield "</g>"
        yield "</svg>"

    def _words(self, frames: range, words: list[tuple[WordSpan, bool]]) -> Iterator[str]:
        """A label moves up a lane if it would run into the one before."""
        free_from = [-math.inf, -math.inf]
        for word, is_doubtful in words:
            left = (max(word.start, frames.start) - frames.start) * self._scale
            right = (min(word.end, frames.stop) - frames.start) * self._scale
            colour = _DOUBT_COLOUR if is_doubtful else _WORD_COLOUR
            yield (
                f'<rect x="{left:.1f}" y="{_WORDS_HEIGHT}" width="{right - left:.1f}" '
                f'height="{self._body_height}" fill="{colour}" fill-opacity="0.15">'
                f"<title>{_escaped(word.word)}: confidence {word.confidence:.2f}</title></rect>"
            )
            if word.start in frames:
                lane = int(free_from[0] > max(left, free_from[1]))
                free_from[lane] = left + _LETTER_WIDTH * (len(word.word) + 0.5)
                style = ' class="word"' + (f' fill="{colour}"' if is_doubtful else "")
                yield _text(left, (2 - lane) * _LANE_HEIGHT, word.word, style)

    def _scaled_group(self, top: float, height: float) -> str:
        return (
            f'<g transform="translate(0 {top:g}) scale({self._scale:g} {height:g})" '
            f'stroke="{_INK}" fill="none" pointer-events="none">'
        )

    def _wave(self, frames: range) -> Iterator[str]:
        assert self._peaks is not None
        heights = (self._peaks[frames.start : frames.stop] * (_WAVE_HEIGHT / 2 - 1) + 1).round()
        bars = (f"M{frame}.5 {-half:g}V{half:g}" for frame, half in enumerate(heights))
        yield self._scaled_group(_WORDS_HEIGHT + _WAVE_HEIGHT / 2, 1)
        yield f'<path class="waveform" stroke-opacity="0.7" d="{"".join(bars)}"/></g>'

    def _scores(self, frames: range) -> Iterator[str]:
        """Of many classes, a strip shows those on its path, and then the likeliest."""
        part = slice(frames.start, frames.stop)
        probabilities = np.exp(np.minimum(self._aligned.utterance.log_probs[part], 0))
        path = self._aligned.alignment.path[part]
        ranks = probabilities.max(axis=0)
        ranks[path] += 1
        shown = np.sort(np.argsort(-ranks, kind="stable")[: self._classes])
        for row, id in enumerate(shown):
            y = _WORDS_HEIGHT + (row + 0.85) * _CLASS_HEIGHT
            yield _text(-4, y, self._aligned.tokens[id], ' font-size="9" text-anchor="end"')
        shades = (probabilities[:, shown].T * _SHADES).round()
        yield self._scaled_group(_WORDS_HEIGHT, _CLASS_HEIGHT)
        for shade in range(1, _SHADES + 1):
            if runs := _runs(shades == shade):
                yield f'<path class="scores" stroke-opacity="{shade / _SHADES:g}" d="{runs}"/>'
        runs = _runs(shown[:, None] == path)
        yield f'<path class="path" stroke="{_PATH_COLOUR}" stroke-width="0.3" d="{runs}"/></g>'

    def _axis(self, frames: range) -> Iterator[str]:
        """In seconds if they are known, and otherwise in frames."""
        unit = self._aligned.frame_seconds or 1
        least = 100 / self._scale * unit
        power = 10.0 ** math.floor(math.log10(least))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= least)
        top = _WORDS_HEIGHT + self._body_height
        ticks = [f"M0 {top}h{len(frames) * self._scale:.1f}"]
        for index in itertools.count(math.ceil(frames.start * unit / step)):
            if (frame := index * step / unit) > frames.stop:
                break
            x = (frame - frames.start) * self._scale
            label = f"{frame:.0f}"
            if self._aligned.frame_seconds is not None:
                label = clock_time(index * step).removeprefix("00:").removesuffix(".000")
            ticks.append(f"M{x:.1f} {top}v4")
            yield _text(x, top + 15, label, ' font-size="10" text-anchor="middle"')
        yield f'<path stroke="{_INK}" stroke-width="0.5" d="{"".join(ticks)}"/>'


def picture(aligned: Aligned) -> Iterator[str]:
    return _Picture(aligned).lines()
