"""The CTC benchmarks' inputs, the steps that are timed, and how their results are checked."""

import importlib
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import pathsum.torch

# Batch, frames, classes and labels.
SHAPES = {
    "ocr": (64, 64, 95, 16),
    "chars": (32, 750, 32, 220),
    "tts": (16, 1000, 179, 200),
    "bpe": (32, 375, 500, 60),
    "large": (16, 250, 5000, 40),
}
KINDS = ("plain", "mixed lengths", "blank-heavy")

Step = Callable[[], tuple[Tensor, Tensor]]
"""Runs forward and backward, and returns the loss, summed or not, and its gradient."""


def library(name: str) -> Any:
    """The module of ours or of a peer, with PyTorch on one thread."""
    torch.set_num_threads(1)
    return importlib.import_module(name)


@dataclass
class Workload:
    logits: Tensor
    """[frames, batch, classes]"""
    targets: Tensor
    input_lengths: Tensor
    target_lengths: Tensor

    @classmethod
    def make(cls, shape: str, kind: str = "plain", device: str = "cpu") -> "Workload":
        """The lengths stay on the host, where PyTorch wants them."""
        batch, frames, classes, labels = SHAPES[shape]
        random = torch.Generator().manual_seed(0)
        logits = 2 * torch.randn(frames, batch, classes, generator=random)
        targets = torch.randint(1, classes, (batch, labels), generator=random)
        share = torch.ones(batch)
        if kind == "mixed lengths":
            share[1:].uniform_(0.25, 1, generator=random)
        if kind == "blank-heavy":
            logits[:, :, 0] += 15
        return cls(
            logits.to(device), targets.to(device), (share * frames).long(), (share * labels).long()
        )

    def ours(self, from_logits: bool = False) -> Step:
        loss = pathsum.torch.CTCLoss(reduction="sum", from_logits=from_logits)
        return self._step(loss, from_logits)

    def pytorch(self, from_logits: bool = False) -> Step:
        loss = torch.nn.CTCLoss(reduction="sum")
        if not from_logits:
            return self._step(loss, from_logits)
        return self._step(lambda logits, *rest: loss(logits.log_softmax(-1), *rest), from_logits)

    def _step(self, loss_of: Callable[..., Tensor], from_logits: bool) -> Step:
        scores = (
            self.logits.clone() if from_logits else self.logits.log_softmax(-1)
        ).requires_grad_()

        def step() -> tuple[Tensor, Tensor]:
            loss = loss_of(scores, self.targets, self.input_lengths, self.target_lengths)
            return loss.detach(), torch.autograd.grad(loss, scores)[0]

        return step

    def errors(self, steps: Iterable[Step]) -> list[float]:
        """Each gradient's largest difference from PyTorch's in float64. Raises if results disagree.

        PyTorch returns the logits' gradient even when given log-probabilities, so each gradient is
        first taken back through log-softmax. That leaves one which is already there unchanged.
        """
        exact = Workload(
            self.logits.double(), self.targets, self.input_lengths, self.target_lengths
        )
        right_loss, right_gradient = exact.pytorch(from_logits=True)()
        errors = []
        for step in steps:
            loss, gradient = step()
            loss, gradient = loss.sum(), gradient.double()
            gradient -= exact.logits.softmax(-1) * gradient.sum(-1, keepdim=True).round()
            errors.append(float((gradient - right_gradient).abs().max()))
            if not (abs(float(loss) / float(right_loss) - 1) < 1e-4 and errors[-1] < 0.1):
                raise RuntimeError(f"loss {loss} against {right_loss}; gradient error {errors[-1]}")
        return errors


def median_ms(step: Callable[[], object], seconds: float = 0.6) -> float:
    """Wall time, after warm-up, over at least five runs."""
    step()
    step()
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def side_by_side_ms(steps: Iterable[Step]) -> list[float]:
    """The steps take three turns each, so that a change in the machine's load touches all."""
    steps = list(steps)
    rounds = [[median_ms(step, seconds=0.4) for step in steps] for _ in range(3)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
