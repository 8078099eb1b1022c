"""The transducer's benchmark problems, as steps that give the losses and their gradients."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Step = Callable[[], tuple[Tensor, ...]]

FULL_SHAPES = {"bpe": (4, 150, 40, 500), "chars": (8, 300, 100, 32)}
"""Batch, frames, labels and classes."""
PRUNED_SHAPE = 16, 375, 80, 500
PRUNE_RANGE = 5
LM_ONLY_SCALE = 0.25


def _losses_and_gradients(losses: Tensor, *leaves: Tensor) -> tuple[Tensor, ...]:
    return losses.detach(), *torch.autograd.grad(losses.sum(), leaves)


@dataclasses.dataclass
class Workload:
    """The blank is 0, and every utterance has the full size."""

    shape: tuple[int, int, int, int]
    device: str = "cpu"
    dtype: torch.dtype = torch.float32

    def __post_init__(self) -> None:
        batch, frames, labels, classes = self.shape
        generator = torch.Generator().manual_seed(0)
        self.targets = torch.randint(1, classes, (batch, labels), generator=generator).to(
            self.device
        )
        self.boundary = torch.tensor([[0, 0, labels, frames]] * batch, device=self.device)

    def logits(self, *middle: int) -> Tensor:
        generator = torch.Generator().manual_seed(sum(middle))
        values = 2 * torch.randn(self.shape[0], *middle, self.shape[3], generator=generator)
        return values.to(self.device, self.dtype).requires_grad_()

    def full(self, rnnt_loss: Callable[..., Tensor]) -> Step:
        """With torchaudio's function, or ours."""
        logits = self.logits(self.shape[1], self.shape[2] + 1)
        given = [each.int() for each in (self.targets, self.boundary[:, 3], self.boundary[:, 2])]
        return lambda: _losses_and_gradients(rnnt_loss(logits, *given, 0, reduction="none"), logits)

    def pruned(self, k2: Any, with_joiner: bool = False) -> Step:
        """icefall's sequence of calls. The joiner adds, or else its output is made beforehand."""
        am, lm = self.logits(self.shape[1]), self.logits(self.shape[2] + 1)
        ready = [] if with_joiner else [self.logits(self.shape[1], PRUNE_RANGE)]

        def step() -> tuple[Tensor, ...]:
            simple, shares = k2.rnnt_loss_smoothed(
                lm,
                am,
                self.targets,
                0,
                LM_ONLY_SCALE,
                0.0,
                self.boundary,
                reduction="none",
                return_grad=True,
            )
            ranges = k2.get_rnnt_prune_ranges(*shares, self.boundary, PRUNE_RANGE)
            logits = ready[0] if ready else torch.add(*k2.do_rnnt_pruning(am, lm, ranges))
            pruned = k2.rnnt_loss_pruned(
                logits, self.targets, ranges, 0, self.boundary, reduction="none"
            )
            losses, *gradients = _losses_and_gradients(simple + pruned, am, lm, *ready)
            # Rounding chooses among ranges that tie, which matters to logits that ignore them.
            return simple.detach() if ready else losses, *gradients

        return step


def gradient_error(found: tuple[Tensor, ...], right: tuple[Tensor, ...], count: int = 1) -> float:
    """The largest in the first `count` gradients. It raises unless the losses agree."""
    torch.testing.assert_close(found[0].double().cpu(), right[0].cpu(), rtol=1e-3, atol=0)
    pairs = zip(found[1 : count + 1], right[1:], strict=False)
    return max(float((a.cpu() - b.cpu()).abs().max()) for a, b in pairs)
