"""How well low confidence finds wrong lines planted in real speech. Prints Markdown tables.

Each half of the speech is joined into one recording. Its transcript is cut into lines, and every
eighth is spoiled, for each of the eight choices in turn.
"""

from collections.abc import Callable

import numpy as np
from decoding_graph import TOKENS
from decoding_workloads import SNR_DB, speech
from markdown_tables import print_header, print_row

import pathsum

THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7)
LINE_WORDS = 10
SPACING = 8

Words = list[str]
FAULTS: dict[str, Callable[[Words, Words], Words]] = {
    "another line in its place": lambda _, other: other,
    "its second half replaced": lambda own, other: own[: len(own) // 2] + other[len(other) // 2 :],
    "its middle third left out": lambda own, _: own[: len(own) // 3] + own[-(len(own) // 3) :],
    "one word replaced": lambda own, other: [*own[:4], other[4], *own[5:]],
}
"""Each makes a wrong line from the right one and a line from far away."""


def report(condition: str, use: str) -> None:
    recording = speech(condition, use)
    scores, words = np.concatenate(recording.scores), " ".join(recording.texts).split()
    lines = [each.tolist() for each in np.array_split(words, len(words) // LINE_WORDS)]
    aligner = pathsum.Aligner(TOKENS)

    def confidences(lines: list[Words]) -> list[float]:
        text = "\n".join(map(" ".join, lines))
        return [line.confidence for line in aligner.align(scores, text).lines]

    found = {"right": confidences(lines)}
    for name, spoil in FAULTS.items():
        found[name] = []
        for first in range(SPACING):
            spoiled = list(lines)
            for index in range(first, len(lines), SPACING):
                spoiled[index] = spoil(lines[index], lines[index - len(lines) // 2])
            found[name] += confidences(spoiled)[first::SPACING]
    print_header(
        f"{len(lines)} lines of {condition} speech, from the {use} rows",
        *("line", "median confidence", *(f"below {each}" for each in THRESHOLDS)),
    )
    for name, values in found.items():
        shares = (f"{np.mean(np.less(values, each)):.0%}" for each in THRESHOLDS)
        print_row([name, f"{np.median(values):.2f}", *shares])


def main() -> None:
    print("## Finding wrong lines")
    for use in "tune", "report":
        for condition in SNR_DB:
            report(condition, use)


if __name__ == "__main__":
    main()
