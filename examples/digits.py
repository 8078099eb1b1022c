"""Trains a small recogniser of handwritten numbers with CTC or LF-MMI, in about a minute.

The model is told which digits a line holds, but not where they are. It then reads smudged lines of
four-digit codes, with a lexicon of the codes and a bigram of them. Last, a copy is trained further
with label priors, which teach it how wide a digit is.
"""

import argparse
import copy
import itertools
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from digit_lines import (
    BLANK,
    CLASSES,
    HEIGHT,
    MOST_DIGITS,
    TOKENS,
    Digits,
    Lines,
    error_rate,
    held_out_split,
    random_lines,
    write_lines,
)
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import trange

import pathsum.torch

STEPS_BETWEEN_PRIORS = 10


def as_tensors(lines: Lines) -> Lines:
    return Lines(*map(torch.from_numpy, lines))


def make_model() -> nn.Module:
    """From [batch, HEIGHT, columns] to logits of [batch, CLASSES, columns]."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise([HEIGHT, 96, 96, 96]):
        layers += [nn.Conv1d(inputs, outputs, 5, padding=2), nn.BatchNorm1d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv1d(96, CLASSES, 1))


def mmi_criterion(lines: Lines) -> nn.Module:
    """LF-MMI, with a bigram of digits that is estimated from these lines' transcripts."""
    transcripts = [
        [TOKENS[digit] for digit in digits[:count].tolist()]
        for digits, count in zip(lines.digits, lines.digit_counts, strict=True)
    ]
    return pathsum.torch.MMILoss(TOKENS, pathsum.NgramLm.estimate(transcripts, 2), reduction="mean")


def train(
    model: nn.Module, criterion: nn.Module, next_batch: Callable[[], Lines], steps: int
) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for step in (progress := trange(steps, desc="training", unit="step", mininterval=1)):
        lines = next_batch()
        logits = model(lines.images + 0.15 * torch.randn_like(lines.images)).permute(0, 2, 1)
        loss = criterion(logits, lines.digits, lines.widths, lines.digit_counts)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if (
            isinstance(criterion, pathsum.torch.LabelPriorCTCLoss)
            and step % STEPS_BETWEEN_PRIORS == 0
        ):
            criterion.update_priors()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)


def decode_codes(model: nn.Module, digits: Digits, random: np.random.Generator) -> None:
    """The codes are random, and some are far more common than others."""
    codes = [f"{code:04}" for code in random.choice(10_000, 300, replace=False)]
    sentences = [
        [codes[rank % 300] for rank in random.zipf(1.3, MOST_DIGITS // 4)] for _ in range(2256)
    ]
    lexicon = pathsum.Lexicon({code: list(code) for code in codes}, TOKENS)
    decoder = pathsum.Decoder(
        TOKENS, lexicon=lexicon, lm=pathsum.NgramLm.estimate(sentences[256:], 2)
    )

    images_of = {str(digit): np.flatnonzero(digits.labels == digit) for digit in range(10)}
    chosen = np.array(
        [[random.choice(images_of[each]) for each in "".join(line)] for line in sentences[:256]]
    )
    lines = as_tensors(write_lines(digits, chosen, np.full(256, MOST_DIGITS), random))
    with torch.no_grad():
        logits = model(lines.images + 0.2 * torch.randn_like(lines.images)).mT
    print("Digit error rate on smudged lines of four-digit codes:")
    print(f"  tokens alone              {error_rate(pathsum.Decoder(TOKENS), logits, lines):6.1%}")
    print(f"  with a lexicon and an LM  {error_rate(decoder, logits, lines):6.1%}")


def compare_spans(
    model: nn.Module, next_batch: Callable[[], Lines], steps: int, lines: Lines
) -> dict[str, pathsum.Alignment]:
    """Aligns the lines without label priors and with them. Returns the first line's alignments."""
    criterion = pathsum.torch.LabelPriorCTCLoss(
        CLASSES, blank=BLANK, batch_first=True, from_logits=True
    )
    with_priors = copy.deepcopy(model).train()
    train(with_priors, criterion, next_batch, steps)
    known = lines.digits, lines.widths, lines.digit_counts
    with torch.no_grad():
        alignments = {
            "plain CTC": pathsum.align(
                model(lines.images).mT, *known, blank=BLANK, from_logits=True
            ),
            "with label priors": criterion.align(with_priors.eval()(lines.images).mT, *known),
        }
    lefts = lines.lefts[torch.arange(MOST_DIGITS) < lines.digit_counts[:, None]].numpy()
    truth = np.stack([lefts, lefts + HEIGHT], axis=1)
    print(f"Aligned spans, against the {HEIGHT} columns where each digit was put:")
    for name, found in alignments.items():
        spans = np.array([(span.start, span.end) for line in found for span in line.tokens])
        print(
            f"  {name:18} {np.diff(spans).mean():.1f} columns wide, with edges out by "
            f"{np.abs(spans - truth).mean():.1f}"
        )
    return {name: found[0] for name, found in alignments.items()}


def time_loss(
    ctc_loss: Callable[..., Tensor], log_probs: Tensor, lines: Lines
) -> tuple[float, float]:
    """The loss, and the median milliseconds of its forward and backward passes."""
    times = []
    for _ in range(30):
        start = time.perf_counter()
        loss = ctc_loss(log_probs, lines.digits, lines.widths, lines.digit_counts, blank=BLANK)
        torch.autograd.grad(loss, log_probs)
        times.append(1000 * (time.perf_counter() - start))
    return loss.item(), statistics.median(times)


def compare_with_pytorch(logits: Tensor, lines: Lines) -> None:
    log_probs = logits.log_softmax(-1).requires_grad_()
    ours, our_ms = time_loss(pathsum.torch.ctc_loss, log_probs, lines)
    theirs, their_ms = time_loss(nn.functional.ctc_loss, log_probs, lines)
    print(f"CTC forward and backward on those {len(lines.images)} lines:")
    print(f"  PyTorch  {their_ms:6.2f} ms  loss {theirs:.5f}")
    print(f"  pathsum  {our_ms:6.2f} ms  loss {ours:.5f}  ({their_ms / our_ms:.1f}x as fast)")


def draw(
    lines: Lines, logits: Tensor, alignments: dict[str, pathsum.Alignment], path: Path
) -> None:
    """The first line."""
    image, logits = lines.images[0, :, : lines.widths[0]], logits[: lines.widths[0], 0]
    figure = Figure(figsize=(12, 4), layout="constrained")
    above, middle, below = figure.subplots(3, sharex=True, height_ratios=(1, 1, 2))
    rows = {"truth": [(left, HEIGHT) for left in lines.lefts[0, : lines.digit_counts[0]].tolist()]}
    for name, alignment in alignments.items():
        rows[name] = [(span.start, span.end - span.start) for span in alignment.tokens]
    for row, spans in enumerate(rows.values()):
        bars = [(start - 0.5, width) for start, width in spans]  # a pixel is centred on its index
        middle.broken_barh(bars, (-row - 0.4, 0.8), facecolor=f"C{row}", edgecolor="white")
    middle.set_yticks(range(0, -len(rows), -1), list(rows))
    above.imshow(image, cmap="gray_r", aspect="auto")
    best = pathsum.Decoder(TOKENS).decode(logits, from_logits=True)[0]
    above.set(title=f"Read as {best.text}", yticks=[])
    below.imshow(logits.softmax(-1).T, cmap="Blues", aspect="auto", vmin=0, vmax=1)
    below.set(xlabel="frame", ylabel="probability of")
    below.set_yticks(range(CLASSES), [*map(str, range(10)), "blank"])
    unfinished = path.with_name(f".{os.getpid()}.{path.name}")
    figure.savefig(unfinished)
    unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", choices=("ctc", "mmi"), default="ctc")
    parser.add_argument("--steps", type=int, default=640)
    parser.add_argument("--picture", type=Path, default=Path("digits.png"))
    options = parser.parse_args()
    if options.steps < 10:
        parser.error("--steps must be at least 10")
    if not options.picture.parent.is_dir():
        parser.error(f"--picture: there is no folder {options.picture.parent}")
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    for_training, held_out = held_out_split()

    def training_lines(count: int = 32) -> Lines:
        return as_tensors(random_lines(for_training, count, random))

    if options.loss == "mmi":
        criterion = mmi_criterion(training_lines(1000))
    else:
        criterion = pathsum.torch.CTCLoss(blank=BLANK, batch_first=True, from_logits=True)
    model = make_model()
    train(model, criterion, training_lines, options.steps)

    lines = as_tensors(random_lines(held_out, 256, random))
    with torch.no_grad():
        logits = model.eval()(lines.images).permute(2, 0, 1).contiguous()
    errors = error_rate(pathsum.Decoder(TOKENS), logits.transpose(0, 1), lines)
    print(f"Digit error rate on held-out images: {errors:.1%}")
    decode_codes(model, held_out, random)

    alignments = {}
    if options.loss == "ctc":
        compare_with_pytorch(logits, lines)
        alignments = compare_spans(model, training_lines, max(options.steps // 4, 10), lines)

    draw(lines, logits, alignments, options.picture)
    print(f"What the model emits for one line: {options.picture}")


if __name__ == "__main__":
    main()
