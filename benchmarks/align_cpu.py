"""Forced alignment on a CPU, beside torchaudio, and of a whole hour. Prints Markdown tables."""

import itertools
import lzma
from typing import Any

import numpy as np
import torch
from align_workloads import (
    KINDS,
    Ids,
    Matrix,
    check_agreement,
    log_softmax,
    path_score,
    spiky_logits,
    torchaudio_align,
    utterance,
)
from ctc_workloads import side_by_side_ms
from markdown_tables import print_header, print_row
from measuring import Step, data_file, measure, megabytes

import pathsum

# Batch, frames and labels.
SHAPES = [(1, 1_500, 400), (32, 1_500, 400), (1, 30_000, 8_000)]
HOUR_FRAMES, HOUR_LABELS = 180_000, 54_000
THREADS = (1, 2)


def batch_of(shape: tuple[int, int, int], kind: str) -> list[tuple[Matrix, Ids]]:
    return [utterance(*shape[1:], kind, seed) for seed in range(shape[0])]


def our_step(shape: tuple[int, int, int], kind: str, threads: int) -> Step:
    log_probs, targets = map(np.stack, zip(*batch_of(shape, kind), strict=True))
    return lambda: [each.path for each in pathsum.align(log_probs, targets, threads=threads)]


def their_step(shape: tuple[int, int, int], kind: str) -> Step:
    """It takes one utterance at a time, and its loop has no threads."""
    align = torchaudio_align()
    batch = [[torch.from_numpy(each[None]) for each in pair] for pair in batch_of(shape, kind)]
    return lambda: [align(*pair)[0][0].numpy() for pair in batch]


def compare() -> None:
    print_header(
        "Beside torchaudio",
        *("scores", "batch", "frames", "labels", "torchaudio, ms", "pathsum, ms", "ratio"),
        *("two threads, ms", "torchaudio, MB", "pathsum, MB"),
    )
    for kind, shape in itertools.product(KINDS, SHAPES):
        steps = [their_step(shape, kind), *(our_step(shape, kind, each) for each in THREADS)]
        their_paths = steps[0]()
        for step in steps[1:]:
            for pair, *paths in zip(batch_of(shape, kind), step(), their_paths, strict=True):
                check_agreement(*pair, *paths)
        theirs, ours, threaded = side_by_side_ms(steps)
        sizes = (
            measure(*call, repeats=1).added_bytes
            for call in ((their_step, shape, kind), (our_step, shape, kind, 1))
        )
        print_row(
            [
                *(kind, *(f"{each:,}" for each in shape)),
                *(f"{theirs:,.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}x", f"{threaded:.2f}"),
                *(f"{size / 1e6:.1f}" for size in sizes),
            ]
        )


def best_score(log_probs: Matrix, targets: Ids) -> float:
    """The plain recursion in float64, a row at a time. An hour is past torchaudio's 2³¹ cells."""
    blanks, labels = np.full(len(targets) + 1, -np.inf), np.full(len(targets) + 1, -np.inf)
    blanks[0] = 0  # blanks[i] follows labels[i], and labels[0] stands for no label
    repeat_costs = np.where(np.diff(targets, prepend=0) == 0, -np.inf, 0)
    for frame, row in enumerate(log_probs.astype(np.float64)):
        # Outside these, a state is not yet reached, or can no longer reach the end.
        first, last = max(len(targets) - len(log_probs) + frame, 0), min(frame + 1, len(targets))
        blank, label = blanks[first : last + 1], labels[first : last + 1]
        entering = np.maximum(blank[:-1], label[:-1] + repeat_costs[first:last])
        blank[:] = np.maximum(blank, label) + row[0]
        label[1:] = np.maximum(label[1:], entering) + row[targets[first:last]]
    return float(max(blanks[-1], labels[-1]))


def first(paths: list[Ids]) -> Ids:
    return paths[0]


def hour_of_labels() -> None:
    print_header(
        f"An hour: {HOUR_FRAMES:,} frames and {HOUR_LABELS:,} labels",
        *("scores", "one thread, s", "two threads, s", "memory added, MB", "below the best score"),
    )
    for kind in KINDS:
        shape = 1, HOUR_FRAMES, HOUR_LABELS
        [pair] = batch_of(shape, kind)
        best = best_score(*pair)
        runs = [measure(our_step, shape, kind, threads, summarise=first) for threads in THREADS]
        loss = max(abs(best - path_score(*pair, run.summary)) for run in runs)
        if not loss < 0.01:
            raise RuntimeError(f"on {kind} scores, the path is {loss} from the best")
        size = megabytes(max(run.added_bytes for run in runs))
        print_row([kind, *(f"{run.seconds:.2f}" for run in runs), size, f"{loss:.0e}"])


class Audiobook:
    """Lines of a real book, spoken in any of CMUdict's pronunciations, with remarks between some.

    A word that CMUdict lacks, or a year put in its place, is spoken as five random phones.
    """

    def __init__(self) -> None:
        symbols = data_file("lexicon/cmudict/cmudict.symbols").read_text().split()
        self.tokens = pathsum.Tokens(["<blk>", *symbols])
        self.lexicon = pathsum.Lexicon.read(
            data_file("lexicon/cmudict/cmudict.dict.gz"), self.tokens
        )
        random = np.random.default_rng(0)
        lines: list[str] = []
        spoken: list[int] = []
        starts: list[int] = []
        self.variants = self.wildcards = 0
        with lzma.open(data_file("lm/books.txt.xz"), "rt") as book:
            while len(spoken) < HOUR_LABELS:
                words = ["1811" if random.random() < 0.01 else each for each in next(book).split()]
                lines.append(" ".join(words))
                for word in words:
                    starts.append(len(spoken))
                    choices = list(self.lexicon.get(word.lower(), ()))
                    self.variants += len(choices) > 1
                    self.wildcards += not choices
                    choices = choices or [tuple(random.choice(symbols, 5))]
                    spoken += map(self.tokens.index, choices[random.integers(len(choices))])
                if random.random() < 0.05:
                    spoken += random.integers(1, len(self.tokens), 30).tolist()
        logits, spikes = spiky_logits(spoken, HOUR_FRAMES, len(self.tokens), random)
        self.text = "\n".join(lines)
        self.log_probs = log_softmax(logits)
        self.starts = spikes[starts]


def audiobook_step(threads: int) -> Step:
    book = Audiobook()

    def step() -> Any:
        aligner = pathsum.Aligner(
            book.tokens, lexicon=book.lexicon, unmatched="lines", threads=threads
        )
        return [word.start for word in aligner.align(book.log_probs, book.text).words]

    return step


def hour_of_text() -> None:
    book = Audiobook()
    print_header(
        f"An hour through Aligner: {len(book.starts):,} words, of which {book.variants:,} have "
        f"several pronunciations and {book.wildcards:,} are wildcards",
        *("threads", "s", "memory added, MB", "words that start on their frame"),
    )
    for threads in THREADS:
        run = measure(audiobook_step, threads, summarise=np.array, repeats=1)
        if (share := np.mean(run.summary == book.starts)) < 0.95:
            raise RuntimeError(f"only {share:.1%} of the words start where they were put")
        print_row([str(threads), f"{run.seconds:.1f}", megabytes(run.added_bytes), f"{share:.1%}"])


def main() -> None:
    print(f"## Forced alignment on a CPU\n\nPyTorch {torch.__version__}")
    torch.set_num_threads(1)
    if torchaudio_align() is not None:
        compare()
    hour_of_labels()
    hour_of_text()


if __name__ == "__main__":
    main()
