"""The transducer's recursion on scores that the caller gives. k2 keeps time on the last axis."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import real
from .._transducer import form_number
from ..torch._calls import checked_tensor
from ..torch._rnnt_arcs import Arcs, sum_arcs
from ..torch._rnnt_op import Settings
from ._calls import resources_on


def settings_for(
    operation: str, device: torch.device, rnnt_type: str, delay_penalty: float = 0
) -> Settings:
    return Settings(
        form=form_number(operation, rnnt_type, "rnnt_type"),
        # As in k2, a negative penalty is none.
        delay_penalty=max(real("delay_penalty", delay_penalty), 0.0),
        memory_limit=resources_on(device).memory_limit,
    )


def boundary_or_all(
    operation: str, boundary: Tensor | None, batch: int, labels: int, frames: int
) -> Tensor:
    if boundary is None:
        return torch.tensor([0, 0, labels, frames], device="cpu").expand(batch, 4)
    if checked_tensor(operation, "boundary", boundary).shape != (batch, 4):
        raise ValueError(
            f"{operation}: boundary has shape {list(boundary.shape)}, but must have {[batch, 4]}"
        )
    if boundary.is_floating_point():
        raise TypeError(f"{operation}: boundary is {boundary.dtype}, but must hold integers")
    return boundary


def arcs_of(operation: str, px: Tensor, py: Tensor) -> tuple[Arcs, bool]:
    """With time before labels, and whether the form is the regular one."""
    checked_tensor(operation, "px", px)
    checked_tensor(operation, "py", py)
    if (
        px.ndim != 3
        or py.ndim != 3
        or (py.shape[0], py.shape[1] - 1) != px.shape[:2]
        or px.shape[2] - py.shape[2] not in (0, 1)
    ):
        raise ValueError(
            f"{operation}: px and py have shapes {list(px.shape)} and {list(py.shape)}, but must "
            "be [B, S, T + 1] and [B, S + 1, T], or for the modified form [B, S, T] and "
            "[B, S + 1, T]"
        )
    if not px.is_floating_point() or (px.dtype, px.device) != (py.dtype, py.device):
        raise TypeError(
            f"{operation}: px is {px.dtype} on {px.device} and py is {py.dtype} on {py.device}, "
            "but they must be floats of one type, on one device"
        )
    return Arcs(py.mT, px.mT), px.shape[2] > py.shape[2]


def mutual_information_recursion(
    px: Tensor, py: Tensor, boundary: Tensor | None = None, return_grad: bool = False
) -> Any:
    """The log of the sum over the monotonic paths through each grid, as `[B]`.

    Args:
        px: `[B, S, T + 1]`, the scores of steps from (s, t) to (s + 1, t). If it is `[B, S, T]`,
            they lead to (s + 1, t + 1).
        py: `[B, S + 1, T]`, the scores of steps from (s, t) to (s, t + 1).
        boundary: `[B, 4]`: the s and t where paths start, and then where they end.
        return_grad: Also give the derivatives for `px` and `py`, which are the steps' shares.
    """
    operation = "k2.mutual_information_recursion"
    scores, is_regular = arcs_of(operation, px, py)
    losses, shares = sum_arcs(
        operation,
        scores,
        boundary_or_all(operation, boundary, len(px), px.shape[1], py.shape[2]),
        settings_for(operation, px.device, "regular" if is_regular else "modified"),
        needs_shares=return_grad,
    )
    return (-losses, (shares.label.mT, shares.blank.mT)) if return_grad else -losses


def joint_mutual_information_recursion(
    px: Sequence[Tensor], py: Sequence[Tensor], boundary: Tensor | None = None
) -> Tensor:
    """The recursion on the sums of several terms, split among them as `[terms, B]`.

    Each term gets its expected score, and the first also gets what is left of the total.
    """
    if len(px) != len(py) or len(px) == 0:
        raise ValueError(
            f"k2.joint_mutual_information_recursion: there are {len(px)} of px and {len(py)} of "
            "py, but there must be as many of each, and at least one"
        )
    stacks = torch.stack(list(px)), torch.stack(list(py))
    with torch.no_grad():
        total, shares = mutual_information_recursion(
            stacks[0].sum(0), stacks[1].sum(0), boundary, True
        )
    of_px, of_py = (
        (terms.where(share != 0, 0) * share).sum((2, 3))
        for terms, share in zip(stacks, shares, strict=True)
    )
    expected = of_px + of_py
    first = expected[0] + (total - expected.detach().sum(0))
    return torch.cat([first[None], expected[1:]])
