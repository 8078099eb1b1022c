"""Lines of handwritten digits for the examples, and how well a model reads them.

They are made from scikit-learn's bundled digits (Alpaydin and Kaynak's set, from the UCI Machine
Learning Repository).
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits

import pathsum

BLANK = 10  # so that each digit is its own id
CLASSES = 11
TOKENS = pathsum.Tokens([*map(str, range(10)), "<blk>"], blank=BLANK)
HEIGHT = 8  # and a digit's width
MOST_DIGITS = 16
WIDEST_GAP = 3


class Digits(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


class Lines(NamedTuple):
    """NumPy's arrays, until a framework takes them."""

    images: Any  # [batch, HEIGHT, columns]; each column is a frame
    digits: Any  # [batch, MOST_DIGITS], padded
    widths: Any
    digit_counts: Any
    lefts: Any  # where each digit's image starts, which no loss is told


def random_lines(digits: Digits, count: int, random: np.random.Generator) -> Lines:
    chosen = random.integers(len(digits.images), size=(count, MOST_DIGITS))
    digit_counts = random.integers(MOST_DIGITS // 2, MOST_DIGITS + 1, count)
    return write_lines(digits, chosen, digit_counts, random)


def write_lines(
    digits: Digits,
    chosen: np.ndarray,
    digit_counts: np.ndarray,
    random: np.random.Generator,
) -> Lines:
    """Strings the chosen images together, with uneven gaps and ink."""
    (images, labels), count = digits, len(chosen)
    pages = np.zeros((count, HEIGHT, MOST_DIGITS * (HEIGHT + WIDEST_GAP)), np.float32)
    widths, lefts = np.zeros(count, int), np.zeros_like(chosen)
    for line in range(count):
        for at, digit in enumerate(chosen[line, : digit_counts[line]]):
            lefts[line, at] = left = widths[line] + random.integers(WIDEST_GAP + 1)
            widths[line] = left + HEIGHT
            pages[line, :, left : widths[line]] = images[digit] * random.uniform(0.7, 1.2)
    return Lines(pages[..., : widths.max()], labels[chosen], widths, digit_counts, lefts)


def held_out_split() -> tuple[Digits, Digits]:
    """Those to train on, and those to test on."""
    data = load_digits()
    images, labels, kept = data.images / 16, data.target, len(data.images) * 4 // 5
    return Digits(images[:kept], labels[:kept]), Digits(images[kept:], labels[kept:])


def edit_distance(guess: list[int], truth: list[int]) -> int:
    row = list(range(len(truth) + 1))
    for label in guess:
        above, row = row, [row[0] + 1]
        for at, right in enumerate(truth):
            row.append(min(above[at] + (label != right), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def share_wrong(guesses: list[list[int]], lines: Lines) -> float:
    rows = zip(lines.digits.tolist(), lines.digit_counts.tolist(), strict=True)
    errors = sum(map(edit_distance, guesses, (row[:count] for row, count in rows)))
    return errors / int(lines.digit_counts.sum())


def error_rate(decoder: pathsum.Decoder, logits: Any, lines: Lines) -> float:
    """From logits of [batch, columns, CLASSES]."""
    results = decoder.decode(logits, lines.widths, from_logits=True)
    return share_wrong([list(map(int, best.text.replace(" ", ""))) for (best,) in results], lines)
