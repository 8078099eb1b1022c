"""From a joiner's output to the `px` and `py` of `mutual_information_recursion`.

`px` scores the labels, as `[B, S, T + 1]` for the regular form and otherwise `[B, S, T]`. `py`
scores the blanks, as `[B, S + 1, T]`. The losses do not go through these arrays.
"""

import torch
from torch import Tensor

from .._arguments import integer, real
from .._transducer import check_joiner_axes, form_number
from ..torch._calls import checked_tensor
from ..torch._rnnt_arcs import Arcs, additive_scores, check_projections, label_columns
from ._mutual_information import boundary_or_all


def smoothed_arcs(
    operation: str,
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    lm_only_scale: float,
    am_only_scale: float,
    boundary: Tensor | None,
) -> tuple[Arcs, Tensor]:
    """The arcs' scores, and the boundary."""
    for name, value in ("lm", lm), ("am", am), ("symbols", symbols):
        checked_tensor(operation, name, value)
    blank = integer("termination_symbol", termination_symbol)
    check_projections(operation, am, lm, symbols, blank)
    boundary = boundary_or_all(operation, boundary, len(am), symbols.shape[1], am.shape[1])
    scales = real("lm_only_scale", lm_only_scale), real("am_only_scale", am_only_scale)
    return additive_scores(operation, am, lm, symbols, boundary, blank, *scales), boundary


def constrained(scores: Arcs) -> Arcs:
    """The scores that make the modified form the constrained one."""
    return Arcs(scores.blank, scores.label + scores.blank[..., 1:])


def joiner_boundary(
    operation: str, logits: Tensor, symbols: Tensor, ranges: Tensor | None, boundary: Tensor | None
) -> Tensor:
    """Checks the shapes of a joiner's output and what goes with it."""
    check_joiner_axes(operation, checked_tensor(operation, "logits", logits).shape)
    batch, frames, rows = logits.shape[:3]
    shape = checked_tensor(operation, "symbols", symbols).shape
    if len(shape) != 2 or shape[0] != batch or (ranges is None and shape[1] != rows - 1):
        raise ValueError(
            f"{operation}: symbols has shape {list(shape)}, which does not suit logits of shape "
            f"{list(logits.shape)}"
        )
    if ranges is not None and checked_tensor(operation, "ranges", ranges).shape != logits.shape[:3]:
        raise ValueError(
            f"{operation}: ranges has shape {list(ranges.shape)}, but must have "
            f"{[batch, frames, rows]}"
        )
    return boundary_or_all(operation, boundary, batch, shape[1], frames)


def _laid_out(
    operation: str, scores: Arcs, boundary: Tensor, rnnt_type: str
) -> tuple[Tensor, Tensor]:
    form_number(operation, rnnt_type, "rnnt_type")
    py, px = (each.mT for each in (constrained(scores) if rnnt_type == "constrained" else scores))
    if rnnt_type == "regular":
        px = torch.nn.functional.pad(px, (0, 1), value=-torch.inf)
        is_end = torch.arange(px.shape[2], device=px.device) == boundary[:, 3:].to(px.device)
        px = px.masked_fill(is_end[:, None], -torch.inf)
    return px.contiguous(), py.contiguous()


def _joiner_logprobs(
    operation: str,
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor | None,
    blank: int,
    boundary: Tensor | None,
    rnnt_type: str,
) -> tuple[Tensor, Tensor]:
    boundary = joiner_boundary(operation, logits, symbols, ranges, boundary)
    batch, frames, width, classes = logits.shape
    if not -classes <= integer("termination_symbol", blank) < classes:
        raise ValueError(f"{operation}: the blank is {blank}, but there are {classes} classes")
    labels, is_wrong = label_columns(operation, symbols, boundary, classes, logits.device)
    count = labels.shape[1]
    starts = labels.new_zeros((batch, frames, 1)) if ranges is None else ranges[..., :1].to(labels)

    nodes = (starts + torch.arange(width, device=logits.device)).clamp(0, count)
    columns = torch.nn.functional.pad(labels, (0, 1))[:, None].expand(-1, frames, -1)
    normalisers = logits.logsumexp(3)
    of_blank = logits[..., blank] - normalisers
    of_label = logits.gather(3, columns.gather(2, nodes)[..., None])[..., 0] - normalisers

    rows = torch.arange(count + 1, device=logits.device) - starts
    is_pruned = (rows < 0) | (rows >= width)
    of_blank, of_label = (
        each.gather(2, rows.clamp(0, width - 1)).masked_fill(is_pruned, -torch.inf)
        for each in (of_blank, of_label)
    )
    of_label = of_label[..., :count].masked_fill(is_wrong[:, None], torch.nan)
    return _laid_out(operation, Arcs(of_blank, of_label), boundary, rnnt_type)


def get_rnnt_logprobs(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    rnnt_type: str = "regular",
    boundary: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """For the joiner that adds `lm`, `[B, S + 1, C]`, to `am`, `[B, T, C]`."""
    operation = "k2.get_rnnt_logprobs"
    arcs = smoothed_arcs(operation, lm, am, symbols, termination_symbol, 0, 0, boundary)
    return _laid_out(operation, *arcs, rnnt_type)


def get_rnnt_logprobs_smoothed(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    lm_only_scale: float = 0.1,
    am_only_scale: float = 0.1,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
) -> tuple[Tensor, Tensor]:
    """The same, mixed with the scores of `lm` alone, and of `am` with the batch's average `lm`."""
    operation = "k2.get_rnnt_logprobs_smoothed"
    arcs = smoothed_arcs(
        operation, lm, am, symbols, termination_symbol, lm_only_scale, am_only_scale, boundary
    )
    return _laid_out(operation, *arcs, rnnt_type)


def get_rnnt_logprobs_joint(
    logits: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    rnnt_type: str = "regular",
    boundary: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """For any joiner's logits, `[B, T, S + 1, C]`."""
    return _joiner_logprobs(
        "k2.get_rnnt_logprobs_joint", logits, symbols, None, termination_symbol, boundary, rnnt_type
    )


def get_rnnt_logprobs_pruned(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor,
    termination_symbol: int,
    boundary: Tensor | None,
    rnnt_type: str = "regular",
) -> tuple[Tensor, Tensor]:
    """For a pruned joiner's logits, `[B, T, s_range, C]`. What was pruned scores -inf."""
    operation = "k2.get_rnnt_logprobs_pruned"
    return _joiner_logprobs(
        operation, logits, symbols, ranges, termination_symbol, boundary, rnnt_type
    )
