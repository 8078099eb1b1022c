"""Trains the recogniser of `digits.py` as a transducer, with the pruned loss, in half a minute.

The joiner is run on only a few of the labels at each frame, which the loss chooses.
"""

import argparse
import itertools

import numpy as np
import torch
from digit_lines import BLANK, CLASSES, HEIGHT, Lines, held_out_split, random_lines, share_wrong
from digits import as_tensors
from torch import Tensor, nn
from tqdm import trange

import pathsum.torch

FEATURES = 64
COLUMNS_IN_FRAME = 4


class Transducer(nn.Module):
    """The predictor has no state: it sees only the digit before, or at first the blank."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        sizes = itertools.pairwise([HEIGHT, FEATURES, FEATURES, FEATURES])
        for (inputs, outputs), stride in zip(sizes, (2, 2, 1), strict=True):
            layers += [nn.Conv1d(inputs, outputs, 5, stride, 2), nn.BatchNorm1d(outputs), nn.ReLU()]
        self.encoder = nn.Sequential(*layers)
        self.predictor = nn.Embedding(CLASSES, FEATURES)
        nn.init.normal_(self.predictor.weight, std=0.1)
        self.output = nn.Linear(FEATURES, CLASSES)
        # These two serve only to choose where to prune.
        self.am_projection = nn.Linear(FEATURES, CLASSES)
        self.lm_projection = nn.Linear(FEATURES, CLASSES)

    def encode(self, images: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, time, FEATURES], and each line's frames."""
        return self.encoder(images).mT, (widths + COLUMNS_IN_FRAME - 1) // COLUMNS_IN_FRAME

    def join(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        logits: Tensor = self.output(torch.tanh(encoded + predicted))
        return logits

    def loss(self, lines: Lines) -> Tensor:
        noisy = lines.images + 0.15 * torch.randn_like(lines.images)
        encoded, frames = self.encode(noisy, lines.widths)
        predicted = self.predictor(nn.functional.pad(lines.digits, (1, 0), value=BLANK))
        pruned, simple = pathsum.torch.pruned_rnnt_loss(
            self.am_projection(encoded),
            self.lm_projection(predicted),
            self.join,
            lines.digits,
            frames,
            lines.digit_counts,
            joiner_inputs=(encoded, predicted),
            prune_range=3,
            blank=BLANK,
            form="modified",  # one digit a frame at most, as `read` has it
        )
        return pruned + 0.5 * simple

    @torch.no_grad()
    def read(self, lines: Lines) -> list[list[int]]:
        """Greedily."""
        encoded, frames = self.encode(lines.images, lines.widths)
        last = torch.full((len(encoded),), BLANK)
        chosen = []
        for frame in encoded.unbind(1):
            chosen.append(self.join(frame, self.predictor(last)).argmax(1))
            last = last.where(chosen[-1] == BLANK, chosen[-1])
        rows = zip(torch.stack(chosen, 1).tolist(), frames.tolist(), strict=True)
        return [[digit for digit in row[:count] if digit != BLANK] for row, count in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps
    if steps < 10:
        parser.error("--steps must be at least 10")
    torch.manual_seed(0)
    torch.set_num_threads(1)  # more gain nothing on a model this small
    random = np.random.default_rng(0)
    for_training, held_out = held_out_split()

    model = Transducer()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in (progress := trange(steps, desc="training", unit="step", mininterval=1)):
        loss = model.loss(as_tensors(random_lines(for_training, 32, random)))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)

    lines = as_tensors(random_lines(held_out, 256, random))
    errors = share_wrong(model.eval().read(lines), lines)
    print(f"Digit error rate on held-out images: {errors:.1%}")


if __name__ == "__main__":
    main()
