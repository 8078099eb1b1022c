"""k2's transducer losses, and its pruning. docs/transducer.md explains their arguments."""

from typing import Any

import torch
from torch import Tensor

from .. import _arguments
from .._errors import warn
from ..torch import _rnnt_op
from ..torch._calls import beside, checked_tensor, where_usable
from ..torch._pruned_rnnt import best_starts, connected_starts, pruned_inputs, window_sums
from ..torch._rnnt import reduced
from ..torch._rnnt_arcs import sum_arcs
from ._mutual_information import arcs_of, boundary_or_all, settings_for
from ._rnnt_logprobs import constrained, joiner_boundary, smoothed_arcs


def _hat_log_probs(logits: Tensor, blank: int) -> Tensor:
    """Variani et al.'s: the blank has a sigmoid, and the labels a softmax of what it leaves."""
    is_blank = torch.zeros(logits.shape[3], dtype=torch.bool, device=logits.device)
    is_blank[blank] = True
    gate = logits[..., blank, None]
    of_labels = logits.masked_fill(is_blank, -torch.inf).log_softmax(3)
    log_sigmoid = torch.nn.functional.logsigmoid
    return torch.where(is_blank, log_sigmoid(gate), of_labels + log_sigmoid(-gate))


def _joiner_loss(
    operation: str,
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor | None,
    termination_symbol: int,
    boundary: Tensor | None,
    rnnt_type: str,
    delay_penalty: float,
    reduction: str,
    is_hat: bool = False,
) -> Tensor:
    _arguments.reduction(operation, reduction)
    boundary = joiner_boundary(operation, logits, symbols, ranges, boundary)
    blank = _arguments.integer("termination_symbol", termination_symbol)
    settings = settings_for(operation, logits.device, rnnt_type, delay_penalty)
    scores = where_usable(_hat_log_probs(logits, blank) if is_hat else logits)
    boundary = beside(scores, boundary)
    losses = _rnnt_op.losses(
        scores,
        beside(scores, symbols),
        boundary[:, 3],
        boundary[:, 2],
        settings._replace(blank=blank, from_logits=not is_hat),
        None if ranges is None else beside(scores, ranges[..., 0]),
        boundary[:, :2],
    )
    return reduced(losses, reduction).to(logits.device)


def rnnt_loss(
    logits: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """The loss of any joiner's logits, `[B, T, S + 1, C]`."""
    options = boundary, rnnt_type, delay_penalty, reduction
    return _joiner_loss("k2.rnnt_loss", logits, symbols, None, termination_symbol, *options)


def rnnt_loss_pruned(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor,
    termination_symbol: int,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str = "mean",
    use_hat_loss: bool = False,
) -> Tensor:
    """The loss of the logits, `[B, T, s_range, C]`, that a joiner makes of `do_rnnt_pruning`'s."""
    operation = "k2.rnnt_loss_pruned"
    checked_tensor(operation, "ranges", ranges)
    options = boundary, rnnt_type, delay_penalty, reduction, use_hat_loss
    return _joiner_loss(operation, logits, symbols, ranges, termination_symbol, *options)


def rnnt_loss_smoothed(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    lm_only_scale: float = 0.1,
    am_only_scale: float = 0.1,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str = "mean",
    return_grad: bool = False,
) -> Any:
    """The loss of `get_rnnt_logprobs_smoothed`'s scores.

    With `return_grad` it also gives the pair that `get_rnnt_prune_ranges` takes.
    """
    operation = "k2.rnnt_loss_smoothed" if lm_only_scale or am_only_scale else "k2.rnnt_loss_simple"
    _arguments.reduction(operation, reduction)
    scores, boundary = smoothed_arcs(
        operation, lm, am, symbols, termination_symbol, lm_only_scale, am_only_scale, boundary
    )
    if rnnt_type == "constrained":  # k2 leaves the blanks that labels pay for out of py's shares
        scores, rnnt_type = constrained(scores), "modified"
    settings = settings_for(operation, am.device, rnnt_type, delay_penalty)
    losses, shares = sum_arcs(operation, scores, boundary, settings, needs_shares=return_grad)
    if not return_grad:
        return reduced(losses, reduction)
    of_labels = torch.nn.functional.pad(shares.label, (0, 0, 0, int(rnnt_type == "regular")))
    return reduced(losses, reduction), (of_labels.mT, shares.blank.mT)


def rnnt_loss_simple(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str = "mean",
    return_grad: bool = False,
) -> Any:
    """The loss of the joiner that adds `lm` to `am`: `rnnt_loss_smoothed`, without smoothing."""
    options = boundary, rnnt_type, delay_penalty, reduction, return_grad
    return rnnt_loss_smoothed(lm, am, symbols, termination_symbol, 0, 0, *options)


def _ranges(
    operation: str, px_grad: Tensor, py_grad: Tensor, boundary: Tensor, s_range: int, is_old: bool
) -> Tensor:
    shares, is_regular = arcs_of(operation, px_grad, py_grad)
    batch, frames, rows = shares.blank.shape
    boundary = boundary_or_all(operation, boundary, batch, rows - 1, frames)
    width = _arguments.integer("s_range", s_range)
    if width < 1:
        raise ValueError(f"{operation}: s_range is {width}, but must be at least 1")
    if is_regular and not is_old:
        ends = boundary[:, 2:].tolist()
        needed = max((-(-labels // count) + 1 for labels, count in ends if count > 0), default=1)
        if needed > width:
            warn(
                f"{operation}: an s_range of {width} leaves an utterance no path, so it is widened"
            )
            width = needed
    width = min(width, rows)
    if is_old:
        visits = shares.blank + torch.nn.functional.pad(shares.label[:, :frames], (0, 1))
        starts = window_sums(visits, width).argmax(2)
    else:
        starts = best_starts(shares, width)
    starts = connected_starts(starts, boundary, width, is_regular).clamp(0, rows - width)
    return starts[..., None] + torch.arange(width, device=starts.device)


def get_rnnt_prune_ranges(
    px_grad: Tensor, py_grad: Tensor, boundary: Tensor, s_range: int
) -> Tensor:
    """`[B, T, s_range]`: the rows of `lm` that keep the most of each frame's paths.

    The range shrinks to S + 1, and in the regular form grows until every utterance has a path.
    """
    return _ranges("k2.get_rnnt_prune_ranges", px_grad, py_grad, boundary, s_range, False)


def get_rnnt_prune_ranges_deprecated(
    px_grad: Tensor, py_grad: Tensor, boundary: Tensor, s_range: int
) -> Tensor:
    """The same, but the rows that paths visit most, and the range never grows."""
    return _ranges("k2.get_rnnt_prune_ranges_deprecated", px_grad, py_grad, boundary, s_range, True)


def do_rnnt_pruning(am: Tensor, lm: Tensor, ranges: Tensor) -> tuple[Tensor, Tensor]:
    """The joiner's inputs, each `[B, T, s_range, features]`. The first is a view of `am`."""
    operation = "k2.do_rnnt_pruning"
    named = ("am", am), ("lm", lm), ("ranges", ranges)
    shapes = [list(checked_tensor(operation, *each).shape) for each in named]
    if any(len(shape) != 3 for shape in shapes) or (len(lm), am.shape[1]) != ranges.shape[:2]:
        raise ValueError(
            f"{operation}: am, lm and ranges have shapes {shapes}, but must be [B, T, features], "
            "[B, S + 1, features] and [B, T, s_range]"
        )
    # Looked up, so that a row past an utterance's end is an error and not the next utterance's.
    rows = torch.arange(lm.shape[1], device=lm.device)
    try:
        rows = rows.index_select(0, ranges.flatten().to(lm.device)).view(ranges.shape)
    except IndexError:
        raise ValueError(
            f"{operation}: ranges holds {int(ranges.min())} to {int(ranges.max())}, but lm has "
            f"rows 0 to {lm.shape[1] - 1}"
        ) from None
    return pruned_inputs(am, lm, rows)
